"""What the scripts behind docs/gains.md and docs/networks.md share. Each prints its tables as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import nuosc_dnn as nd
from nuosc_dnn.experiment.resolutions import number
from nuosc_dnn.sensitivity.comparison import Gain

Tdr = Annotated[Path, typer.Argument(help="The DUNE TDR's DUNE_GLoBES.glb.", exists=True, dir_okay=False)]
Samples = Annotated[Path, typer.Argument(help="The folder of NuWro and GENIE samples.", exists=True, file_okay=False)]

WIDE, GENIE = "nuwro_*_wide.root", "genie_*.root"

# Each column's change to the default truth, and its figure.
COLUMNS = {
    "CPV, δ = −90°": ({}, "cp_violation"),
    "CPV, δ = −45°": ({"delta_cp": "-45deg"}, "cp_violation"),
    "θ23 = 40° from maximal": ({"theta23": "40deg"}, "non_maximal"),
    "σ(δCP)": ({}, "delta_cp"),
    "σ(Δm²31)": ({}, "dm31"),
}

Others = Mapping[str, nd.Response | nd.Experiment]


def held_out(samples: Path) -> dict[str, nd.Events]:
    """Each generator's events that no shipped network has met: NuWro's wide files, and the others' second halves."""

    def second_halves(pattern: str) -> nd.Events:
        files = map(nd.read_events, nd.find_files(samples / "more-generators" / pattern))
        return nd.Events.concatenate(events[len(events) // 2 :] for events in files)

    others = {"GENIE": "genie_ar23_nu*_wide.root", "GiBUU": "gibuu_nu*_wide.root"}
    return {"NuWro": nd.read_events(samples / WIDE)} | {name: second_halves(files) for name, files in others.items()}


def without_rival(response: nd.Response) -> nd.Response:
    """Spares the fits of calorimetry on the same events."""
    return replace(response, simulation=None)


def gains(baseline: nd.Experiment, others: Others) -> dict[str, list[Gain]]:
    """For each of the others, a gain in each column."""
    rows: dict[str, list[Gain]] = {name: [] for name in others}
    for truth, figure in COLUMNS.values():
        moved = {name: x.with_truth(truth) if isinstance(x, nd.Experiment) else x for name, x in others.items()}
        for name, found in nd.compare(baseline.with_truth(truth), moved, figures=[figure]).gains.items():
            rows[name].append(found[figure])
    return rows


def percent(value: float | None, error: float | None = None) -> str:
    return "–" if value is None else number(100 * value, error and 100 * error, "+")


def show(title: str, header: Sequence[str], rows: Mapping[str, Iterable[str]]) -> None:
    lines = [["", *header], ["---"] * (len(header) + 1), *([name, *cells] for name, cells in rows.items())]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
