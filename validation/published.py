"""What the scripts behind docs/gains.md and docs/networks.md share. Each prints its tables as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import nuosc_dnn as nd
from nuosc_dnn.experiment.resolutions import number

Tdr = Annotated[Path, typer.Argument(help="The DUNE TDR's DUNE_GLoBES.glb.", exists=True, dir_okay=False)]
Samples = Annotated[Path, typer.Argument(help="The folder of NuWro and GENIE samples.", exists=True, file_okay=False)]

WIDE, GENIE = "nuwro_*_wide.root", "genie_*.root"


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


def percent(value: float | None, error: float | None = None) -> str:
    return "–" if value is None else number(100 * value, error and 100 * error, "+")


def show(title: str, header: Sequence[str], rows: Mapping[str, Iterable[str]]) -> None:
    lines = [["", *header], ["---"] * (len(header) + 1), *([name, *cells] for name, cells in rows.items())]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
