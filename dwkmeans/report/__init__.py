"""What a fitted model shows of itself: tables, sentences, charts and the page. It never sees data."""
