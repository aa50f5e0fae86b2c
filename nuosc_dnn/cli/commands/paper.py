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
        typer.Option(metavar="FILE", help="A file of events, or a glob; repeatable. [default: the shipped sample]"),
    ] = None,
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
    """Make every figure of arXiv:2405.15867, and a page of them. Run it again to resume."""
    from nuosc_dnn.workflows.paper.run import paper

    settings = {"quick": quick, "epochs": epochs, "seed": seed, "overwrite": overwrite}
    show(paper(output, events or None, other_generator=other_generator, tdr=tdr, cdr=cdr, **settings), as_json)  # type: ignore[arg-type]
