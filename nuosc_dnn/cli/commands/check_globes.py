"""``nuosc check-globes``."""

from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.options import Defines, Json, SearchPath, Truth, loading, show

app = typer.Typer()


@app.command()
def check_globes(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .glb file.")],
    library: Annotated[
        Path | None, typer.Option("--libglobes", metavar="PATH", help="libglobes, or where GLoBES is installed.")
    ] = None,
    truth: Truth = None,
    defines: Defines = None,
    search_path: SearchPath = None,
    as_json: Json = False,
) -> None:
    """Run this engine and an installed GLoBES on a definition. The exit status is 1 if they disagree."""
    from nuosc_dnn.workflows.check_globes import check_globes

    options = loading(truth, defines, search_path, exposure_scale=1.0)
    del options["exposure_scale"]  # GLoBES runs the file as it is
    result = check_globes(file, library=library, **options)
    show(result, as_json)
    raise typer.Exit(0 if result.agrees else 1)
