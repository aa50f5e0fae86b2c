"""The commands that put responses into an experiment, and say what they are worth."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nuosc_dnn.cli.options import Json, Overwrite, chosen_compute, show, writable_folder
from nuosc_dnn.cli.study_options import PlottedOutput, chosen_analysis, chosen_study, with_options
from nuosc_dnn.core.output import output_folder

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.workflows.study import Study

app = typer.Typer()

Folder = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="DIR", callback=writable_folder, help="The folder to write. [default: a new one here]"
    ),
]
# --no-class-systematics is the name that --known-response had in release 0.1.
ClassSystematics = Annotated[bool, typer.Option(hidden=True)]


@app.command()
@with_options(study=chosen_study, compute=chosen_compute)
def compare(
    study: "Study",
    *,
    responses: Annotated[
        list[str] | None,
        typer.Option("--response", metavar="NAME", help="A plugin's name, or the config's. Repeatable."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The response that the gains are over. [default: the experiment's own]"),
    ] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option("--figure", metavar="NAME", help="A figure of merit, such as octant. Repeatable."),
    ] = None,
    output: Folder = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
    compute: "Compute",
) -> None:
    """Say what each reconstruction is worth, in exposure."""
    from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES
    from nuosc_dnn.workflows.compare import compare

    with output_folder(output, "nuosc-compare") as folder:
        names = figures or STANDARD_FIGURES
        result = compare(
            study, responses, baseline=baseline, figures=names, output=folder, overwrite=overwrite, compute=compute
        )
    show(result, as_json)


@app.command()
@with_options(output=PlottedOutput, study=chosen_study, compute=chosen_compute)
def mock_data(
    study: "Study",
    *,
    response: Annotated[str, typer.Option(metavar="NAME", help="A plugin's name, or the config's.")] = "best",
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The events, table or response's name that stands for nature."),
    ] = None,
    proton_energy_moved: Annotated[
        float,
        typer.Option(
            min=0, max=1, metavar="FRACTION", help="In the data, move this share of proton energy to neutrons."
        ),
    ] = 0.0,
    points: Annotated[int, typer.Option(help="How many true values of δCP.")] = 13,
    class_systematics: ClassSystematics = True,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Fit one generator's data with another's response."""
    from nuosc_dnn.workflows.mock_data import mock_data

    result = mock_data(
        study,
        response,
        data,
        proton_energy_moved=proton_energy_moved,
        points=points,
        class_systematics=class_systematics,
        compute=compute,
    )
    output.draw(result, "mock_data")


@app.command()
@with_options(study=chosen_analysis)
def export(
    study: "Study",
    output: Folder = None,
    class_systematics: ClassSystematics = True,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Write the experiment as AEDL files for GLoBES."""
    import json

    from nuosc_dnn.experiment.aedl_export import exportable, write_aedl

    experiment = exportable(study.experiment if class_systematics else study.experiment.with_known_response())
    with output_folder(output, "nuosc-export") as folder:
        path = write_aedl(experiment, folder, overwrite)
    record = {
        "experiment": str(path.absolute()),
        "notes": experiment.notes,
        "provenance": experiment.provenance.model_dump(mode="json"),
    }
    print(json.dumps(record, indent=1) if as_json else "\n".join([f"Wrote {path}", *experiment.notes]))


@app.command()
def plugins(as_json: Json = False) -> None:
    """List the response plugins and their options."""
    from nuosc_dnn.response.registry import plugins

    show(plugins(), as_json)


@app.command()
@with_options(study=chosen_study, output=PlottedOutput, compute=chosen_compute)
def scan_cut(
    study: "Study",
    *,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,...", help="A constant's values. Repeatable. [default: the config's scan]"),
    ] = None,
    response: Annotated[str | None, typer.Option(metavar="NAME", help="The config's response to scan.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="The response that the gains are over.")] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option(
            "--figure",
            metavar="NAME",
            help="A figure of merit. Repeatable; the first picks the cut. [default: cp_violation]",
        ),
    ] = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Find the best cut, or the best class boundaries."""
    from nuosc_dnn.workflows.cut_scan import scan_cut

    values: dict[str, Any] = {}
    for name, _, listed in (each.partition("=") for each in vary or ()):
        values.setdefault(name.strip(), []).extend(filter(str.strip, listed.split(",")))
    result = scan_cut(
        study, response, values or None, baseline=baseline, figures=figures or ["cp_violation"], compute=compute
    )
    output.draw(result, "against_cut", panels=list(result.best))


@app.command()
@with_options(study=chosen_study, output=PlottedOutput, compute=chosen_compute)
def scan_detector(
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
    epochs: Annotated[
        int | None, typer.Option(help="The epochs of each training. [default: as in nuosc train]")
    ] = None,
    figures: Annotated[
        list[str] | None, typer.Option("--figure", metavar="NAME", help="A figure of merit. Repeatable.")
    ] = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """The gain against one setting of the detector."""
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
