"""Paths and URLs, and all that we write there."""
