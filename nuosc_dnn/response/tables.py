"""Making responses from a user's own tables, of the energy alone or of a whole selection.

All responses that come from the same files are made in one pass over them.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

from nuosc_dnn.core.errors import naming
from nuosc_dnn.core.parallel import Compute, fingerprint
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.source import Paths, find_files
from nuosc_dnn.events.tables.table_file import open_tables
from nuosc_dnn.response.model import Recipe, Response
from nuosc_dnn.response.table_plan import SampleColumns, TableResponse
from nuosc_dnn.response.table_reading import ResponseBuilder
from nuosc_dnn.response.table_rows import count_chunk

_WHOLE_LIST = re.compile(r"([\w./]+|`[^`]+`)\[:\]")


def _read(wanted: TableResponse, compute: Compute | None) -> Response:
    return read_responses({"": wanted}, compute)[""]


def _from_fields(compute: Compute | None = None, **fields: Any) -> Response:
    return _read(TableResponse(**fields), compute)


def plan_of(response: Response) -> TableResponse | None:
    """Give the ``TableResponse`` that a response was made from, or None if it does not come from a table."""
    recipe = response.recipe
    return TableResponse(**recipe.arguments) if recipe and recipe.function is _from_fields else None


def _read_together(wanted: Sequence[TableResponse], labels: Sequence[str], compute: Compute) -> list[Response]:
    builders = [
        ResponseBuilder(each, f"{label}." if len(wanted) > 1 else "")
        for each, label in zip(wanted, labels, strict=True)
    ]
    roles = {role: text for builder in builders for role, text in builder.roles().items()}
    tables = open_tables(wanted[0].files, roles, wanted[0].tree, wanted[0].decimal)
    for builder in builders:
        tables = builder.prepared(tables)
    provenance, countings = Provenance.of(table.path for table in tables), [each.counting() for each in builders]
    paths: list[Path] = []

    def chunks() -> Iterator[Any]:
        for chunk in (chunk for table in tables for chunk in table.chunks(compute.chunk_size)):
            paths.append(chunk.path)
            yield chunk

    def identity() -> str:
        return fingerprint(provenance.inputs, [repr(replace(each, files=())) for each in wanted], compute.chunk_size)

    for number, arrays in enumerate(compute.map(partial(count_chunk, countings), chunks(), "Chunks of rows", identity)):
        remaining = iter(arrays)
        for builder in builders:
            builder.take(paths[number], remaining)
    responses = []
    for each, label in zip(wanted, labels, strict=True):
        with naming(label) if label else nullcontext():
            made = builders.pop(0).response(provenance, partial(_read, compute=compute))  # pop frees its counts
        responses.append(replace(made, recipe=Recipe(_from_fields, vars(each), made.kernels)))
    return responses


def read_responses(wanted: Mapping[str, TableResponse], compute: Compute | None = None) -> dict[str, Response]:
    """Make several responses, by name. Those that come from the same files are made in one pass over them."""
    groups: dict[object, list[str]] = {}
    for name, each in wanted.items():
        lists = frozenset(_WHOLE_LIST.findall(" ".join(each.formulas())))  # with [:], each list entry is an event
        groups.setdefault((tuple(find_files(each.files)), each.tree, each.decimal, lists), []).append(name)
    made: dict[str, Response] = {}
    for names in groups.values():
        made |= dict(
            zip(names, _read_together([wanted[name] for name in names], names, Compute.of(compute)), strict=True)
        )
    return {name: made[name] for name in wanted}


def table_plugin(plan: Callable[..., TableResponse | Callable[..., Response]]) -> Callable[..., Response]:
    """Turn a function that says what to read from tables into a plugin. Such plugins share one pass over each file.

    Args:
        plan: A function from the plugin's options to a ``TableResponse``. Where the options name no table, it may
            return a function that takes ``compute`` and makes the response.

    >>> @table_plugin
    ... def deposited(file: str) -> TableResponse:
    ...     return TableResponse(file, "Ev", {"": SampleColumns("LepE + eDepP")}, flavour="nuPDG")
    """

    @wraps(plan)
    def plugin(*given: Any, compute: Compute | None = None, **options: Any) -> Response:
        wanted: Any = plan(*given, **options)
        return _read(wanted, compute) if isinstance(wanted, TableResponse) else wanted(compute=compute)

    own = inspect.signature(plan)
    last = inspect.Parameter("compute", inspect.Parameter.KEYWORD_ONLY, default=None)
    vars(plugin).update(plan=plan, __signature__=own.replace(parameters=[*own.parameters.values(), last]))
    return plugin


def response_from_columns(
    files: Paths,
    true_energy: str,
    reco_energy: str,
    *,
    event_class: str | None = None,
    select: str | None = None,
    compute: Compute | None = None,
    **options: Any,
) -> Response:
    """Make the response of an energy estimator from the columns of ROOT trees, Parquet or CSV files.

    Each quantity is a column's name, or a formula of columns. ``nd.response("columns", …)`` does the same.

    Args:
        files: A path, a glob, or a list of those.
        true_energy: The neutrino's true energy.
        reco_energy: Its reconstructed energy. An event with 0, or with 999 GeV or more, is lost.
        event_class: Labels, up to 32 different ones. They must come from reconstructed quantities alone.
        select: The rows that the estimator keeps, such as ``"cvn > 0.5 and Ereco > 0"``. The others are lost.
        compute: Where the chunks are counted.
        options: ``flavour``, ``charged_current``, ``weight``, ``generated``, ``unit`` and the plugin's other options.

    >>> from pathlib import Path
    >>> file = Path(getfixture("tmp_path")) / "events.csv"
    >>> _ = file.write_text("Ev,Erec\\n" + "".join(f"{1 + i / 100},{1 + i / 110}\\n" for i in range(300)))
    >>> response_from_columns(file, "Ev", "Erec", flavour="numu")
    <Response for numu>
    """
    wanted = TableResponse(files, true_energy, {"": SampleColumns(reco_energy, select, event_class)}, **options)
    return _read(wanted, compute)
