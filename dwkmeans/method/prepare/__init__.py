"""Decides from the sample how each column is transformed and scaled."""
