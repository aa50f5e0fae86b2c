"""How the names that a user writes find the columns of a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.formula import Formula, check_length

_LISTED = 12
# Text in backticks, or words joined by dots and slashes, with any unit or index in brackets.
_PATH = re.compile(r"`[^`]*`|(?<![\w.])([\w.]+(?:/[\w.]+)*)(\[\w+\])?")
_PHRASE = re.compile(r"(?!.*\b(and|or|not)\b)[^\W\d]\w*( \w+)+")
_INDEXED = re.compile(r"(.+?)((\[(\d+|:)\])+)")


def dotted(name: str) -> str:
    """Turn the path of a branch in a structured CAF into the name that it has in a flat CAF and in C++.

    >>> dotted("rec/mc/mc.nu/mc.nu.E")
    'rec.mc.nu.E'
    """
    parts = [part.rstrip(".") for part in name.split("/")]
    return ".".join([*(part for part, inner in pairwise(parts) if not inner.startswith(f"{part}.")), parts[-1]])


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _without_unit(name: str) -> str:
    return re.sub(r"_?[(\[]\w*[)\]]$", "", _plain(dotted(name)))


def _last_part(name: str) -> str:
    return _plain(name.rpartition("/")[2])


@lru_cache(maxsize=8)
def _spellings(names: tuple[str, ...]) -> list[dict[str, list[str]]]:
    """For each way to spell a name, the columns by that spelling. It is cached, since files share their names."""
    tables: list[dict[str, list[str]]] = []
    for spelling in (str, dotted, lambda name: _plain(dotted(name)), _without_unit, _last_part):
        tables.append(defaultdict(list))
        for name in names:
            tables[-1][spelling(name)].append(name)
    return tables


class ColumnNames:
    """The columns of one table."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._spellings = _spellings(self.names)

    def matching(self, name: str) -> list[str]:
        """The columns with exactly this name, or else those that differ in path, case, spaces or unit."""
        wanted = (name, dotted(name), _plain(dotted(name)), _plain(dotted(name)), _plain(name))
        return next((table[key] for table, key in zip(self._spellings, wanted, strict=True) if key in table), [])

    def column(self, name: str) -> str:
        found = self.matching(name)
        if len(found) > 1:
            way_out = "Give the full name" if "/" in found[0] else "Rename all but one"
            raise InputError(f"{len(found)} columns go by the name {name!r}: {', '.join(found[:_LISTED])}. {way_out}")
        if not found:
            by_dotted_name = self._spellings[1]
            nearest = get_close_matches(dotted(name), by_dotted_name, n=1)
            hint = f"Did you mean {by_dotted_name[nearest[0]][0]!r}? " if nearest else ""
            raise InputError(f"no column {name!r}. {hint}There are: {self}")
        return found[0]

    def __str__(self) -> str:
        more = f" and {len(self.names) - _LISTED} more" if len(self.names) > _LISTED else ""
        return ", ".join(self.names[:_LISTED]) + more

    def formula(self, text: str) -> Formula:
        """Parse the text as a formula, in which the names of these columns need no backticks."""
        text = text.strip()
        check_length(text)
        if self._is_name(text) or _PHRASE.fullmatch(text):
            return Formula(f"`{text}`")
        if (indexed := _INDEXED.fullmatch(text)) and self._is_name(indexed[1]):
            return Formula(f"`{indexed[1]}`{indexed[2]}")
        return Formula(_PATH.sub(self._quoted, text))

    def _is_name(self, text: str) -> bool:
        """Whether the text names one column. E/E.true looks like a branch's path, but is a ratio."""
        return any(name.count("/") == text.count("/") for name in self.matching(text))

    def _quoted(self, path: re.Match[str]) -> str:
        """Put backticks around the names in a path. A slash that is not part of a name is a division."""
        if path[1] is None:
            return path[0]
        parts, brackets, factors = path[1].split("/"), path[2] or "", []
        if brackets and self.matching(parts[-1] + brackets):
            parts[-1], brackets = parts[-1] + brackets, ""
        while parts:
            count = self._length_of_name(parts)
            name, parts = "/".join(parts[:count]), parts[count:]
            factors.append(f"`{name}`" if re.match(r"[^\W\d].*(/|\.\.|\[)", name) else name)
        return "/".join(factors) + brackets

    def _length_of_name(self, parts: list[str]) -> int:
        """How many of these parts, joined by slashes, make up the first name."""
        for count in range(len(parts), 1, -1):
            if "/".join(parts[:count]) in self._spellings[0]:
                return count
        if not parts[0].isidentifier() or self.matching(parts[0]):
            return 1
        # Taking all parts lets an error show a misspelt branch in full. A structured CAF's path fits a flat one too.
        is_branch = any(name.startswith(f"{parts[0]}.") for name in self._spellings[1])
        found = (count for count in range(len(parts), 1, -1) if self.matching("/".join(parts[:count])))
        return next(found, len(parts)) if is_branch else 1
