"""A model as one SELECT, which labels the rows inside a database."""
