from pathlib import Path
from typing import Annotated

import typer

from nuosc_dnn.cli.options import Json, Overwrite, Seed, show

app = typer.Typer()


@app.command("paper")
def paper_command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for figures and page.")],
    events: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Events to split into training and test. [default: the shipped sample]"),
    ] = None,
    train: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Events that only train.")] = None,
    test: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Events that only test.")] = None,
    other_generator: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Events for Fig. 7. [default: those of --events from another generator]"),
    ] = None,
    tdr: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The DUNE TDR's .glb file. [default: the built-in DUNE]")
    ] = None,
    cdr: Annotated[Path | None, typer.Option(metavar="FILE", help="The DUNE CDR's .glb file.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use the shipped networks, and fewer exposures.")] = False,
    epochs: Annotated[int | None, typer.Option(min=1, help="[default: 40, and fewer above 300,000 events]")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make every figure of arXiv:2405.15867, and a page of them. Run it again to resume.

    Each option that takes events takes a file or a quoted glob, and may be repeated.
    """
    from nuosc_dnn.workflows.paper.run import paper

    settings = {"quick": quick, "epochs": epochs, "seed": seed, "overwrite": overwrite}
    files = {"train": train, "test": test, "other_generator": other_generator}
    show(paper(output, events or None, **files, tdr=tdr, cdr=cdr, **settings), as_json)  # type: ignore[arg-type]
