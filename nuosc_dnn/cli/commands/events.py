"""``nuosc events``."""

from typing import Annotated

import typer

from nuosc_dnn.cli.options import Json, show

app = typer.Typer()


@app.command()
def events(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Generator files or globs, in any formats.")],
    as_json: Json = False,
) -> None:
    """Say what event files hold, and how many of their events can be used."""
    from nuosc_dnn.events.summary import summarise_events

    show(summarise_events(files), as_json)
