"""The method, on arrays in memory: no Dask and no I/O."""
