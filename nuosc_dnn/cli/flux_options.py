"""The options that reweight events to another flux."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nuosc_dnn.events.source import Source

_FILE = "FILE[:HISTOGRAM]"
Flux = Annotated[str | None, typer.Option("--flux", metavar=_FILE, help="Reweight the events to this flux.")]
OriginalFlux = Annotated[
    str | None,
    typer.Option("--original-flux", metavar=_FILE, help="The flux that made the events. [default: their own spectrum]"),
]


def chosen_events(files: list[str] | list[Path] | None, flux: str | None, original: str | None) -> "Source":
    from nuosc_dnn.events.reweighting import with_flux

    return with_flux(files or None, flux, original)
