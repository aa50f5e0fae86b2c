"""``nuosc scan-detector``."""

from typing import TYPE_CHECKING, Annotated

import typer

from nuosc_dnn.cli.options import chosen_compute
from nuosc_dnn.cli.study_options import PlottedOutput, chosen_study, with_options

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.workflows.study import Study

app = typer.Typer()


@app.command("scan-detector")
@with_options(study=chosen_study, output=PlottedOutput, compute=chosen_compute)
def scan_detector_command(
    setting: Annotated[str, typer.Argument(metavar="SETTING", help="Such as proton.threshold or michel.efficiency.")],
    study: "Study",
    *,
    values: Annotated[str, typer.Option(metavar="A,B,...", help="Thresholds in GeV, fractions, or angles as 5deg.")],
    responses: Annotated[
        list[str] | None,
        typer.Option("--response", metavar="NAME", help="A plugin's name, or the config's. [default: calorimetric]"),
    ] = None,
    training: Annotated[
        list[str] | None, typer.Option("--train", metavar="FILE", help="Events to train a network on at each value.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Of each training. [default: as in nuosc train]")] = None,
    figures: Annotated[
        list[str] | None, typer.Option("--figure", metavar="NAME", help="As in nuosc compare. Repeatable.")
    ] = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """The exposure gain against one setting of the detector."""
    from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES
    from nuosc_dnn.workflows.detector_scan import scan_detector

    result = scan_detector(
        setting,
        [value.strip() for value in values.split(",")],
        study,
        responses or ["calorimetric"],
        training=training or None,
        epochs=epochs,
        figures=figures or STANDARD_FIGURES,
        compute=compute,
    )
    output.draw(result, "against_detector")
