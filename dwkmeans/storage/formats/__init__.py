"""Stored records, and the migrations from each earlier version."""
