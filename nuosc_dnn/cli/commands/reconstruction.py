"""The commands that work on generator events alone: what they hold, and how well their energy is reconstructed."""

from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.options import (
    Atmospheric,
    DetectorFile,
    FluxFile,
    Json,
    Neutrons,
    OriginalFlux,
    Overwrite,
    Scheduler,
    Seed,
    Threads,
    chosen_compute,
    chosen_detector,
    chosen_events,
    numbers,
    show,
)

app = typer.Typer()


@app.command()
def events(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Generator files or globs, in any formats.")],
    as_json: Json = False,
) -> None:
    """Say what event files hold, and how much is usable."""
    from nuosc_dnn.events.summary import summarise_events

    show(summarise_events(files), as_json)


@app.command()
def train(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Generator events: files or globs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, typer.Option(metavar="paper|best", help="The kind of network.")] = "best",
    neutrons: Neutrons = None,
    detector: DetectorFile = None,
    atmospheric: Atmospheric = False,
    epochs: Annotated[
        int | None, typer.Option(help="Passes over the events. [default: 40, and fewer above 300,000 events]")
    ] = None,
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
    """Train a network to reconstruct the energy."""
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


@app.command()
def evaluate(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE...]", help="Generator events: files or globs. [default: the shipped sample]"),
    ] = None,
    model: Annotated[str, typer.Option(metavar="calorimetric|lepton|paper|best|PATH", help="The estimator.")] = "best",
    neutrons: Neutrons = None,
    detector: DetectorFile = None,
    atmospheric: Atmospheric = False,
    bins: Annotated[str | None, typer.Option(metavar="A,B,...", help="Edges of the energy bins, in GeV.")] = None,
    flux: FluxFile = None,
    original_flux: OriginalFlux = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure an estimator's resolution and bias."""
    from nuosc_dnn.reco.evaluation import DEFAULT_BINS, evaluate

    edges = DEFAULT_BINS if bins is None else numbers("--bins", bins)
    events = chosen_events(files, flux, original_flux)
    show(evaluate(events, model, chosen_detector(neutrons, detector), atmospheric or None, edges, seed), as_json)


@app.command()
def reconstruct(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Generator events: files or globs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .root or .parquet file to write.")],
    model: Annotated[str, typer.Option(metavar="calorimetric|lepton|paper|best|PATH", help="The estimator.")] = "best",
    neutrons: Neutrons = None,
    detector: DetectorFile = None,
    atmospheric: Atmospheric = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Write reconstructed energies as a friend tree."""
    from nuosc_dnn.workflows.friend_tree import reconstruct

    result = reconstruct(
        files,
        output,
        model,
        detector=chosen_detector(neutrons, detector),
        atmospheric=atmospheric or None,
        seed=seed,
        overwrite=overwrite,
        compute=chosen_compute(threads, scheduler, None),
    )
    show(result, as_json)
