from typing import Annotated

import typer

from nuosc_dnn.cli.detector_options import Atmospheric, DetectorFile, Neutrons, chosen_detector
from nuosc_dnn.cli.options import FluxFile, Json, OriginalFlux, Seed, chosen_events, numbers, show

app = typer.Typer()


@app.command("evaluate")
def evaluate_command(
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
    """Measure an estimator's resolution and bias against energy."""
    from nuosc_dnn.reco.evaluation import DEFAULT_BINS, evaluate

    edges = DEFAULT_BINS if bins is None else numbers("--bins", bins)
    events = chosen_events(files, flux, original_flux)
    show(evaluate(events, model, chosen_detector(neutrons, detector), atmospheric or None, edges, seed), as_json)
