"""Finds a good first partition of the sample."""
