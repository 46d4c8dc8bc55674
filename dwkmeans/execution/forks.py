"""A forked child inherits its parent's state, but only one of its threads."""

import os
from collections.abc import Callable


def after_fork(repair: Callable[[], None]) -> None:
    """Call `repair` in each child that is forked from now on."""
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(after_in_child=repair)
