"""The commands for rates, χ² and fits."""

from typing import TYPE_CHECKING, Annotated

import typer

from nuosc_dnn.cli.options import assignments, chosen_compute, listed
from nuosc_dnn.cli.study_options import Output, PlottedOutput, chosen_analysis, with_options

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.workflows.study import Study

app = typer.Typer()

Values = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Such as 40deg,45deg. [default: around the best fit]")
]
Points = Annotated[int, typer.Option(help="How many values, where none are given.")]
PARAMETERS = (
    "theta12, theta13, theta23, delta_cp, dm21 or dm31; sin2_theta23, dm32 and their like; or a parameter of --physics."
)


@app.command()
@with_options(output=Output, study=chosen_analysis)
def rates(
    study: "Study",
    *,
    channels: Annotated[bool, typer.Option("--channels", help="Also list each channel's events.")] = False,
    output: Output,
) -> None:
    """The expected events of each rule."""
    from nuosc_dnn.experiment.rates import rates

    result = rates(study.experiment)
    output.show(result)
    for table in result.channel_tables() if channels and not output.as_json else ():
        print(f"\n{table}")


@app.command()
@with_options(output=Output, study=chosen_analysis)
def chi2(
    study: "Study",
    *,
    at: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A value other than the true one.")] = None,
    systematics: Annotated[bool, typer.Option(help="Profile the systematics, or switch them off.")] = True,
    output: Output,
) -> None:
    """χ² at given oscillation parameters."""
    from nuosc_dnn.fit.points import chi2

    output.show(chi2(study.experiment, assignments("--at", at), systematics=systematics))


@app.command()
@with_options(output=Output, study=chosen_analysis)
def fit(
    study: "Study",
    *,
    minos: Annotated[
        bool, typer.Option("--minos", help="Profile every nuisance parameter too, however many there are.")
    ] = False,
    fix: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold a parameter fixed.")] = None,
    data_from: Annotated[
        str | None,
        typer.Option(metavar="EXPERIMENT", help="Fit the expectation of this other model, at its own truth."),
    ] = None,
    output: Output,
) -> None:
    """The global best fit to the data, or to Asimov data."""
    from nuosc_dnn.fit.best_fit import fit
    from nuosc_dnn.workflows.study import load_experiment

    experiment = study.experiment.with_data(load_experiment(data_from)) if data_from else study.experiment
    output.show(fit(experiment, minos=minos, fixed=assignments("--fix", fix)))


@app.command()
@with_options(output=PlottedOutput, study=chosen_analysis, compute=chosen_compute)
def profile(
    parameter: Annotated[str, typer.Argument(help=PARAMETERS)],
    study: "Study",
    *,
    values: Values = None,
    points: Points = 41,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Δχ² against one parameter."""
    from nuosc_dnn.sensitivity.profiles import profile

    output.draw(profile(study.experiment, parameter, listed(values), points=points, compute=compute), "profile")


@app.command()
@with_options(output=PlottedOutput, study=chosen_analysis, compute=chosen_compute)
def contour(
    x: Annotated[str, typer.Argument(help=PARAMETERS)],
    y: Annotated[str, typer.Argument(help="Another of them.")],
    study: "Study",
    *,
    x_values: Values = None,
    y_values: Values = None,
    points: Points = 41,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Δχ² on a grid of two parameters."""
    from nuosc_dnn.sensitivity.profiles import contour

    output.draw(
        contour(study.experiment, x, y, listed(x_values), listed(y_values), points=points, compute=compute), "contour"
    )
