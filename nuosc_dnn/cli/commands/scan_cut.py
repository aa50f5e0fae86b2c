"""``nuosc scan-cut``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from nuosc_dnn.cli.options import chosen_compute
from nuosc_dnn.cli.study_options import PlottedOutput, chosen_study, with_options

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.workflows.study import Study

app = typer.Typer()


@app.command("scan-cut")
@with_options(study=chosen_study, output=PlottedOutput, compute=chosen_compute)
def scan_cut_command(
    study: "Study",
    *,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="A constant's values. Repeatable. [default: the config's scan]"),
    ] = None,
    response: Annotated[str | None, typer.Option(metavar="NAME", help="The config's response to scan.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="As in nuosc compare.")] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option("--figure", metavar="NAME", help="Repeatable. The first chooses. [default: cp_violation]"),
    ] = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """The exposure gain against a cut or class boundaries, and the best choice."""
    from nuosc_dnn.workflows.cut_scan import scan_cut

    values: dict[str, Any] = {}
    for name, _, listed in (each.partition("=") for each in vary or ()):
        values.setdefault(name.strip(), []).extend(filter(str.strip, listed.split(",")))
    result = scan_cut(
        study, response, values or None, baseline=baseline, figures=figures or ["cp_violation"], compute=compute
    )
    output.draw(result, "against_cut", panels=list(result.best))
