"""Tables as lazy row blocks, and the passes over them on Dask."""
