"""``nuosc reconstruct``."""

from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.detector_options import Atmospheric, DetectorFile, Neutrons, chosen_detector
from nuosc_dnn.cli.options import Json, Overwrite, Scheduler, Seed, Threads, chosen_compute, show

app = typer.Typer()


@app.command("reconstruct")
def reconstruct_command(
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
    """Write each event's reconstructed energy as a friend tree."""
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
