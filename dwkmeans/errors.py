class InputError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the remedy."""


class ClusterError(RuntimeError):
    """The Dask cluster cannot do the work."""
