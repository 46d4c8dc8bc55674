"""Gives each cluster its own size, column weights and correlations, by EM on the sample."""
