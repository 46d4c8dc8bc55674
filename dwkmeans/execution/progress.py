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

    def report_share(self, share: float) -> None:
        """Of a pass that is still running: its last results are yet to merge."""
        self.report(min(int(share * self.blocks), self.blocks - 1))


def is_watched() -> bool:
    return logger.isEnabledFor(logging.DEBUG)
