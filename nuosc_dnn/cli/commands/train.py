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
        typer.Option(
            metavar="GLOB", help="All the files of one more generator. Their second halves are kept for tests."
        ),
    ] = None,
    generator_penalty: Annotated[
        float, typer.Option(help="How strongly the energy scale is kept the same for the generators given.")
    ] = 0.0,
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
        events,
        method,
        *setting,
        epochs=epochs,
        spectrum=spectrum or None,
        other_generators=other_generator or (),
        generator_penalty=generator_penalty,
    )
    model.save(output, overwrite)
    show(model.card, as_json)
