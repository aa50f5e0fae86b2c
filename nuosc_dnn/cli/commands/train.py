from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.detector_options import Atmospheric, DetectorFile, Neutrons, chosen_detector
from nuosc_dnn.cli.options import FluxFile, Json, OriginalFlux, Overwrite, Seed, chosen_events, show

app = typer.Typer()


@app.command("train")
def train_command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Generator events: files or globs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, typer.Option(metavar="paper|best", help="The kind of network.")] = "best",
    neutrons: Neutrons = None,
    detector: DetectorFile = None,
    atmospheric: Atmospheric = False,
    epochs: Annotated[int | None, typer.Option(help="[default: 40, and fewer above 300,000 events]")] = None,
    spectrum: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Reweight each species to the spectrum of these events.")
    ] = None,
    other_generator: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="All the files of one more generator. Half its events are kept for tests."),
    ] = None,
    flux: FluxFile = None,
    original_flux: OriginalFlux = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a network that reconstructs the neutrino's energy."""
    from nuosc_dnn.core.output import refuse_existing
    from nuosc_dnn.reco.training import train

    refuse_existing([output], overwrite)
    setting = chosen_detector(neutrons, detector), atmospheric, seed
    events = chosen_events(files, flux, original_flux)
    model = train(
        events, method, *setting, epochs=epochs, spectrum=spectrum or None, other_generators=other_generator or ()
    )
    model.save(output, overwrite)
    show(model.card, as_json)
