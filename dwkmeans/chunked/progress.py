"""How far a pass has come. It travels as log records, so that only a listener pays for it."""

import logging
from typing import NamedTuple

logger = logging.getLogger("dwkmeans.progress")


class Progress(NamedTuple):
    title: str
    done: int
    blocks: int
    nbytes: int  # of all blocks

    def report(self, done: int) -> None:
        logger.debug("%s: %d of %d blocks", self.title, done, self.blocks, extra={"progress": self._replace(done=done)})


def is_watched() -> bool:
    return logger.isEnabledFor(logging.DEBUG)
