"""Fitting, applying and exporting: what Python and the command line both call."""
