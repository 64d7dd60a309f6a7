"""Keep libraries' logs out of the user's way, and leave them as they were."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def silenced(*libraries: str) -> Iterator[None]:
    """Hide all but the critical log messages of these libraries inside the block."""
    with ExitStack() as restore:
        for logger in map(logging.getLogger, libraries):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
