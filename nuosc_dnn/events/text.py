"""What a reader of text must provide, and rows of numbers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.record import Record


class LineError(InputError):
    """A fault in the line ``text``, whose number the caller can find."""

    def __init__(self, text: bytes, cause: str) -> None:
        super().__init__(cause)
        self.text = text


class TextReader(ABC):
    """Made once for a file from its first lines, and then pickled with each part."""

    format: ClassVar[str]
    signature: ClassVar[re.Pattern[bytes]]
    footer: ClassVar[bytes] = b""

    def __init__(self, head: bytes) -> None:  # noqa: B027
        pass

    @abstractmethod
    def event_starts(self, text: bytes) -> list[int]:
        """Where each event begins, in whole lines of text."""

    @abstractmethod
    def read(self, text: bytes) -> Record:
        """The events in a text that runs from one event's start to another's, or to the file's end."""


def numbers(lines: Sequence[bytes], columns: Sequence[int]) -> Array:
    """The given columns of lines of numbers, one row of the result for each column."""
    try:
        return np.loadtxt(lines, usecols=columns, ndmin=2, unpack=True, encoding="latin-1")
    except ValueError:
        if len(lines) == 1:
            shown = " ".join(lines[0].decode(errors="replace").split())[:200]
            cause = f"expected numbers up to column {max(columns) + 1}, found {shown!r}"
            raise LineError(lines[0], f"{cause}. The file is truncated or damaged; copy or make it again") from None
    # Halve, to find the line at fault.
    middle = len(lines) // 2
    return np.hstack([numbers(lines[:middle], columns), numbers(lines[middle:], columns)])
