"""Noticing a table from which rejected events were removed before it was saved.

An efficiency is the selected events divided by all generated ones, so such a table would give one that is too high.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.tables.table_file import TableFile

_MOST_SELECTED = 0.3  # the largest share of neutral currents that may pass; a real selection lets in a few per cent
_MOST_SIGNAL_LIKE = 0.9
_ALL = 0.999
_FEWEST_ROWS = 30
_FIRST_ROWS = 10_000
_LEAST_MATCHED = 0.98
_KNOWN_SCORES = ("cvnnue", "cvnnumu")
_SCORE_CUT = re.compile(r"(`[^`]+`|[^\W\d][\w./\[\]:]*)\s*>=?\s*0?\.[5-9]")
_ADVICE = (
    "and so it gives no efficiency. Use a table of all generated events; or take the energy alone from this one, with "
    "the plugin `columns`. If the table is whole, set the option `uncut` to true"
)


class RowCounts(NamedTuple):
    """The numbers of rows that are generated, selected and signal-like, and the same for neutral currents alone."""

    generated: int = 0
    selected: int = 0
    signal_like: int = 0
    neutral: int = 0
    neutral_selected: int = 0
    neutral_signal_like: int = 0

    def plus(self, other: Iterable[int]) -> "RowCounts":
        return RowCounts._make(ours + theirs for ours, theirs in zip(self, other, strict=True))


def signal_like(table: TableFile, cuts: Iterable[str]) -> str:
    """A formula for whether any classifier gives a row a score above 0.5.

    A table that was cut on a score shows that in this condition, even if the user's own cuts are tighter.
    """
    conditions = []
    scores = [*filter(table.has, _KNOWN_SCORES), *(score for cut in cuts for score in _SCORE_CUT.findall(cut))]
    for score in dict.fromkeys(scores):
        with suppress(InputError):  # the pattern has caught only a part of a name
            if not (score in _KNOWN_SCORES and table.list_length(score)):
                table.with_roles({"score": score})
                conditions.append(f"0.5 < {score} <= 1")
    return " || ".join(conditions[:8]) or "0"


def check_neutral_currents(rows: RowCounts) -> None:
    """Refuse a file in which too many neutral currents look like signal.

    Each file is checked by itself, since a complete file would hide a cut one in a sum over both.
    """
    if rows.neutral < _FEWEST_ROWS:
        return
    if (share := rows.neutral_selected / rows.neutral) > _MOST_SELECTED:
        sign = f"{share:.0%} of its neutral currents pass the cuts"
    elif (share := rows.neutral_signal_like / rows.neutral) > _MOST_SIGNAL_LIKE:
        sign = f"{share:.0%} of its neutral currents have a signal's score above 0.5"
    else:
        return
    raise InputError(f"the table seems to have been cut before it was saved, since {sign}, {_ADVICE}")


def check_some_fail(rows: RowCounts) -> None:
    """Refuse a table in which practically every row is selected or signal-like."""
    if max(rows.selected, rows.signal_like) > _ALL * rows.generated:
        sign = "pass" if rows.selected >= rows.signal_like else "have a signal's score above 0.5"
        raise InputError(f"the table seems to have been cut before it was saved, since all its rows {sign}, {_ADVICE}")


def check_truth_is_matched(table: TableFile, role: str) -> None:
    """Refuse a true energy that is looked up through the match to a reconstructed interaction.

    True interactions without such a match would never count as generated, which would raise the efficiency.
    """
    references = table.formulas[role].references
    lists = [name for name, indices, _ in references if indices and indices[0] is not None and np.isnan(indices[0])]
    if not lists or (chunk := next(table.chunks(_FIRST_ROWS), None)) is None:
        return
    lengths = replace(table, formulas={}).with_roles({"length": f"len(`{lists[-1]}`)"})
    with chunk.read() as rows, replace(chunk, formulas=lengths.formulas).read() as whole:
        matched, present = np.isfinite(rows.numbers(role)).sum(), np.nansum(whole.numbers("length"))
    if matched < _LEAST_MATCHED * present:
        raise InputError(
            f"{table.path}: only {matched / present:.0%} of the true interactions in {lists[-1]} are matched to a "
            f"reconstructed one, and the others would not count as generated. Take the truth as {lists[-1]}[0] or "
            f"{lists[-1]}[:], and not by the match; or take the energy alone, with the plugin `columns`. If those "
            "others are not meant to count, set the option `uncut` to true"
        )
