"""Measures what helps a reader to judge a fit."""
