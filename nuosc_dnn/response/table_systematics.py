"""From a table's systematics, as a user gives them, to the formulas to count at each number of σ."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from nuosc_dnn.core.errors import InputError, naming
from nuosc_dnn.events.tables.table_file import TableFile
from nuosc_dnn.response.table_plan import SIGMA, TableResponse, TableSystematic, as_formula, mentions, substituted

MOST_SYSTEMATICS = 100
_MOST_SIGMAS = 15
_USUAL_LENGTHS = (3, 5, 7)  # lists of these lengths are taken to run in steps of 1σ, with 0 in the middle


class Knot(NamedTuple):
    """One systematic at one number of σ: a ``factor`` on the weight and a ``shift`` of columns, or other ``files``."""

    name: str
    sigma: float
    factor: str | None
    shift: Mapping[str, str]
    files: Any


def _named(systematics: Mapping[str, TableSystematic], table: TableFile) -> Iterator[tuple[str, TableSystematic]]:
    """Give each systematic with its name. A pattern such as wgt_* stands for one for each column that it matches."""
    for name, each in systematics.items():
        if "*" not in name or each.weight not in (None, name):
            yield name, each
            continue
        fitting = [column for column in table.names if fnmatchcase(column.lower(), name.lower())]
        if not (columns := [column for column in fitting if table.list_length(column)]):
            raise InputError(f"systematics.{name}: no column of lists in {table.path.name} fits this pattern")
        yield from ((column, replace(each, weight=column)) for column in columns)


def _at_each(value: Any, sigmas: tuple[float, ...]) -> list[str]:
    """The formula of a weight or a shift at each of the ``sigmas``."""
    if isinstance(value, list | tuple):
        if len(value) != len(sigmas):
            raise InputError(f"there are {len(value)} values for {len(sigmas)} σ. Give `sigmas`, with one for each")
        return [as_formula(each) for each in value]
    if len(sigmas) > 1 and not mentions(as_formula(value), SIGMA):
        raise InputError(f"{value} is the same at every σ. Give a list with one for each, or a formula in `{SIGMA}`")
    return [substituted(as_formula(value), {SIGMA: sigma}) for sigma in sigmas]


def _usual_sigmas(values: list[Any]) -> tuple[float, ...]:
    """The numbers of σ that these values stand for, if the user gives none."""
    count = max((len(each) for each in values if isinstance(each, list | tuple)), default=0)
    if count in _USUAL_LENGTHS:
        return tuple(float(step - count // 2) for step in range(count))
    is_two_sided = count == 2 or any(isinstance(each, str) and mentions(each, SIGMA) for each in values)
    return (-1.0, 1.0) if is_two_sided else (1.0,)


def _knots(name: str, given: TableSystematic, wanted: TableResponse, table: TableFile) -> Iterator[Knot]:
    if given.file is not None:
        sigmas = given.sigmas or (1.0,)
        files = given.file if len(sigmas) > 1 else [given.file]
        if not isinstance(files, list | tuple) or len(files) != len(sigmas):
            raise InputError(f"`file` must list a table for each of the {len(sigmas)} `sigmas`")
        yield from (Knot(name, sigma, None, {}, each) for sigma, each in zip(sigmas, files, strict=True) if sigma)
        return
    of_samples = [text for sample in wanted.samples.values() for text in sample.formulas().values()]
    for column in given.shift:
        if not any(mentions(text, column) for text in of_samples):
            raise InputError(f"no formula of the samples has {column}, so shifting it would change nothing")
    weight, has_values = given.weight, "1"
    if isinstance(weight, str) and table.has(weight) and (length := table.list_length(weight)):
        weight, has_values = [f"`{weight}`[{index}]" for index in range(length)], f"len(`{weight}`)"
    sigmas = given.sigmas or _usual_sigmas([weight, *given.shift.values()])
    if len(sigmas) > _MOST_SIGMAS:
        raise InputError(f"{len(sigmas)} values of σ are more than the limit of {_MOST_SIGMAS}")
    weights = None if weight is None else _at_each(weight, sigmas)
    shifts = {column: _at_each(value, sigmas) for column, value in given.shift.items()}
    central = weights[sigmas.index(0)] if weights and 0 in sigmas else "1"
    for index, sigma in sorted(enumerate(sigmas), key=lambda pair: pair[1]):
        factor = weights and f"where({has_values} && ({central}) != 0, ({weights[index]}) / ({central}), 1)"
        if sigma:
            yield Knot(name, sigma, factor or None, {column: each[index] for column, each in shifts.items()}, None)


def knots_of(wanted: TableResponse, table: TableFile) -> list[Knot]:
    """List every systematic at each of its numbers of σ other than 0.

    A weight is taken relative to its value at 0σ. An event whose list of weights is empty keeps its weight.
    """
    named, knots = dict(_named(wanted.systematics, table)), list[Knot]()
    if len(named) > MOST_SYSTEMATICS:
        raise InputError(f"{len(named)} systematics are more than the limit of {MOST_SYSTEMATICS}")
    for name, each in named.items():
        with naming(f"systematics.{name}"):
            knots += _knots(name, each, wanted, table)
    return knots
