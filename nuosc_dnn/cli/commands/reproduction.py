"""The commands that reproduce the results of others: the paper, and GLoBES."""

from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.options import Defines, Json, Overwrite, SearchPath, Seed, Truth, loading_keywords, show

app = typer.Typer()


@app.command()
def paper(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for figures and page.")],
    events: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Events to split into training and test. [default: the shipped sample]"),
    ] = None,
    train: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Events that are only used for training.")
    ] = None,
    test: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Events that are only used for tests.")] = None,
    other_generator: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Events for Fig. 7. [default: those of --events from another generator]"),
    ] = None,
    tdr: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The DUNE TDR's .glb file. [default: the built-in DUNE]")
    ] = None,
    cdr: Annotated[Path | None, typer.Option(metavar="FILE", help="The DUNE CDR's .glb file.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use the shipped networks, and fewer exposures.")] = False,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="For each network. [default: 40, and fewer above 300,000 events]")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make every figure of arXiv:2405.15867.

    It also writes a page with all of them. After an interruption, run it again to resume.

    Each option that takes events takes a file or a quoted glob, and may be repeated.
    """
    from nuosc_dnn.workflows.paper.run import paper

    settings = {"quick": quick, "epochs": epochs, "seed": seed, "overwrite": overwrite}
    files = {"train": train, "test": test, "other_generator": other_generator}
    show(paper(output, events or None, **files, tdr=tdr, cdr=cdr, **settings), as_json)  # type: ignore[arg-type]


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
    """Check a .glb file's rates and χ² against GLoBES.

    GLoBES must be installed. The exit status is 1 if the two programs disagree.
    """
    from nuosc_dnn.workflows.check_globes import check_globes

    options = loading_keywords(truth, defines, search_path, exposure_scale=1.0)
    del options["exposure_scale"]  # GLoBES runs the file as it is
    result = check_globes(file, library=library, **options)
    show(result, as_json)
    raise typer.Exit(0 if result.agrees else 1)
