"""Reports of progress. They go to the ``nuosc_dnn`` logger, which the command line prints on standard error."""

import logging
from collections.abc import Iterable, Iterator, Sized
from time import monotonic
from typing import TypeVar

log = logging.getLogger("nuosc_dnn")

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 3.0


def show_progress() -> None:
    """Print what long work is doing, as the command line does."""
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and log a line of progress every few seconds. A quick loop logs nothing."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    start = last_line = monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := monotonic()) - last_line >= _SECONDS_BETWEEN_LINES and done != total:
            last_line = now
            rest = f" of {total}, about {(now - start) / done * (total - done):.0f} s left" if total else ""
            log.info("%s: %d%s", description, done, rest)
