"""The method. It knows no Dask and no I/O."""
