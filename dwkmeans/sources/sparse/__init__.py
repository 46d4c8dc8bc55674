"""Sparse matrices, and AnnData."""
