"""The commands for sensitivities, exposures and pseudo-experiments."""

from typing import TYPE_CHECKING, Annotated

import typer

from nuosc_dnn.cli.options import chosen_compute, listed, numbers
from nuosc_dnn.cli.study_options import Output, PlottedOutput, chosen_analysis, with_options

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.workflows.study import Study

app = typer.Typer()

TrueValues = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="The true values themselves, such as -90deg,-45deg.")
]
Points = Annotated[int, typer.Option(help="How many true values.")]
Toys = Annotated[int, typer.Option(help="How many pseudo-experiments, at each truth.")]
long_scan = with_options(output=PlottedOutput, study=chosen_analysis, compute=chosen_compute)


@app.command()
@long_scan
def sensitivity(
    hypothesis: Annotated[str, typer.Argument(metavar="cp-violation|mass-ordering|octant|non-maximal")],
    study: "Study",
    *,
    points: Points = 37,
    values: TrueValues = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """The sensitivity to CP violation, the ordering or θ23.

    It gives the Δχ² with which the opposite hypothesis is excluded, for a range of true values of δCP or θ23.
    """
    from nuosc_dnn.sensitivity.significance import significance

    output.draw(
        significance(study.experiment, hypothesis.replace("-", "_"), points, listed(values), compute), "significance"
    )


@app.command()
@with_options(output=PlottedOutput, study=chosen_analysis)
def precision(study: "Study", output: PlottedOutput) -> None:
    """The 1σ intervals of the oscillation parameters.

    These are δCP, θ23, Δm²31, θ13, and any parameter of new physics that you free.
    """
    from nuosc_dnn.sensitivity.precision import precision

    output.draw(precision(study.experiment), "precision")


@app.command()
@long_scan
def exposure(
    study: "Study",
    *,
    figures: Annotated[
        list[str] | None,
        typer.Option(
            "--figure", metavar="NAME", help="Such as dm31, cp_violation_50% or cp_violation_3sigma. Repeatable."
        ),
    ] = None,
    exposures: Annotated[str | None, typer.Option(metavar="A,B,...", help="In kt·MW·yr; atmospheric: kt·yr.")] = None,
    scales: Annotated[str | None, typer.Option(metavar="A,B,...", help="As multiples of the nominal exposure.")] = None,
    years: Annotated[str | None, typer.Option(metavar="A,B,...", help="Years of the config's run plan.")] = None,
    antineutrino_fraction: Annotated[float | None, typer.Option(help="The share of time in antineutrino mode.")] = None,
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Sensitivities against the exposure or the years."""
    from nuosc_dnn.sensitivity.exposure import against_exposure
    from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES

    result = against_exposure(
        study.experiment.scaled(1, antineutrino_fraction=antineutrino_fraction),
        figures or STANDARD_FIGURES,
        numbers("--exposures", exposures) if exposures else None,
        scales=numbers("--scales", scales) if scales else None,
        plan=() if exposures or scales else study.config.run_plan,
        years=numbers("--years", years) if years else None,
        compute=compute,
    )
    output.draw(result, "against_exposure", list(result.values))


@app.command()
@with_options(output=Output, study=chosen_analysis)
def reach(
    figure: Annotated[str, typer.Argument(help="A figure of merit, such as mass_ordering or cp_violation_50%.")],
    study: "Study",
    *,
    sigma: Annotated[float, typer.Option(help="The significance to reach.")] = 5.0,
    output: Output,
) -> None:
    """The exposure that reaches a significance."""
    from nuosc_dnn.sensitivity.exposure import exposure_to_reach

    output.show(exposure_to_reach(study.experiment, figure, sigma, plan=study.config.run_plan))


@app.command()
@long_scan
def pseudo_experiments(study: "Study", *, toys: Toys = 1000, output: PlottedOutput, compute: "Compute") -> None:
    """Best fits to fluctuated data."""
    from nuosc_dnn.sensitivity.toys import pseudo_experiments

    output.draw(pseudo_experiments(study.experiment, toys, seed=study.seed, compute=compute), "pseudo_experiments")


@app.command()
@long_scan
def feldman_cousins(
    study: "Study",
    *,
    toys: Toys = 1000,
    parameter: Annotated[
        str, typer.Option(metavar="NAME", help="The parameter whose true value is scanned.")
    ] = "delta_cp",
    points: Points = 9,
    values: TrueValues = None,
    levels: Annotated[str, typer.Option(metavar="A,B,...", help="Confidence levels.")] = "0.6827,0.9,0.9545",
    output: PlottedOutput,
    compute: "Compute",
) -> None:
    """Critical values of Δχ², from pseudo-experiments."""
    from nuosc_dnn.sensitivity.toys import feldman_cousins

    result = feldman_cousins(
        study.experiment,
        toys,
        parameter=parameter,
        points=points,
        values=listed(values),
        levels=numbers("--levels", levels),
        seed=study.seed,
        compute=compute,
    )
    output.draw(result, "feldman_cousins")
