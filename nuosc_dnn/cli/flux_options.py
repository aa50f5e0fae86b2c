"""The options that reweight events to another flux."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nuosc_dnn.core.errors import InputError

if TYPE_CHECKING:
    from nuosc_dnn.events.source import Source

_FILE = "FILE[:HISTOGRAM]"
Flux = Annotated[str | None, typer.Option("--flux", metavar=_FILE, help="Reweight the events to this flux.")]
OriginalFlux = Annotated[
    str | None,
    typer.Option("--original-flux", metavar=_FILE, help="The flux that made the events. [default: their own spectrum]"),
]


def chosen_events(files: list[str] | list[Path] | None, flux: str | None, original: str | None) -> "Source":
    from nuosc_dnn.events.reweighting import reweight
    from nuosc_dnn.events.source import as_source

    if flux is None and original is not None:
        raise InputError("--original-flux needs --flux, the flux to reweight to")
    return as_source(files or None) if flux is None else reweight(files or None, flux, original)
