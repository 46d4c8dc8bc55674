"""The kernels, and the only code that knows how a block is laid out."""
