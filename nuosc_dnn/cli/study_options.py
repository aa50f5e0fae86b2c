"""Groups of options that many commands share, each of which a command receives as one object."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nuosc_dnn.cli.options import (
    Defines,
    DetectorFile,
    ExperimentName,
    ExposureScale,
    FluxFile,
    Json,
    Neutrons,
    OriginalFlux,
    Overwrite,
    SearchPath,
    Truth,
    assignments,
    chosen_detector,
    loading_keywords,
    show,
)
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import refuse_existing, staged_file

if TYPE_CHECKING:
    from nuosc_dnn.core.result import Result
    from nuosc_dnn.workflows.study import Study

Command = Callable[..., Any]

EventPatterns = Annotated[
    list[str] | None,
    typer.Option(
        "--events", metavar="FILE", help="Generator events: a file or a quoted glob. [default: the shipped sample]"
    ),
]
ResponseName = Annotated[
    str | None,
    typer.Option(
        "--response", metavar="NAME", help="Put this response into the experiment: a plugin's name, or the config's."
    ),
]


def with_options(**groups: Command) -> Callable[[Command], Command]:
    """Give a command whole groups of options.

    With ``study=chosen_study``, the command line shows the parameters of ``chosen_study`` in place of the command's
    parameter ``study``. The command then receives what ``chosen_study`` returns for them.
    """

    def decorate(command: Command) -> Command:
        members = {name: inspect.signature(make).parameters for name, make in groups.items()}
        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for each in (members[name].values() if name in members else [own])
        ]

        @wraps(command)
        def run(**given: Any) -> Any:
            taken = {name: {key: given.pop(key) for key in members[name]} for name in groups}
            return command(**given, **{name: make(**taken[name]) for name, make in groups.items()})

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _repeatable(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{text} Repeatable.")


@dataclass(frozen=True)
class FitOptions:
    """The oscillation model, and what holds its parameters in a fit."""

    physics: Annotated[str | None, typer.Option(metavar="nsi|sterile|PLUGIN", help="The oscillation model.")] = None
    engines: Annotated[
        list[str] | None, _repeatable("--engine", "NAME=MODEL", "The model that an $oscillation_engine stands for.")
    ] = None
    chi_functions: Annotated[
        list[str] | None, _repeatable("--chi-function", "NAME=BUILT_IN", "GLoBES's χ² in place of the author's own.")
    ] = None
    free: Annotated[list[str] | None, _repeatable("--free", "NAME", "Let a parameter of new physics float.")] = None
    priors: Annotated[
        list[str] | None, _repeatable("--prior", "NAME=CENTER+-WIDTH", "A Gaussian prior; or NAME=WIDTH, or NAME=none.")
    ] = None
    prior_tables: Annotated[
        list[str] | None,
        _repeatable("--prior-table", "NAMES=FILE[,FILE]", "A table of χ², and one for the inverted ordering."),
    ] = None
    bounds: Annotated[list[str] | None, _repeatable("--bounds", "NAME=LOW,HIGH", "Hold fits within these.")] = None
    ordering: Annotated[str | None, typer.Option(metavar="normal|inverted", help="Hold fits in this ordering.")] = None
    octant: Annotated[str | None, typer.Option(metavar="lower|upper", help="Hold fits in this octant.")] = None
    distance: Annotated[float | None, typer.Option(metavar="KM", help="Move the far detector to this baseline.")] = None
    density: Annotated[float | None, typer.Option(metavar="G/CM3", help="The density of the matter on the way.")] = None

    def applied_to(self, study: "Study") -> "Study":
        from nuosc_dnn.workflows.config import Config, TabulatedPrior
        from nuosc_dnn.workflows.study import constrained

        priors, tables = assignments("--prior", self.priors), assignments("--prior-table", self.prior_tables)
        config = Config(
            priors={name: None if text.lower() == "none" else text for name, text in priors.items()},
            prior_tables=[
                TabulatedPrior(quantities=names, file=files.partition(",")[0], inverted=files.partition(",")[2])
                for names, files in tables.items()
            ],
            free=self.free or [],
            bounds={name: [*text.split(",")] for name, text in assignments("--bounds", self.bounds).items()},
            ordering=self.ordering,
            octant=self.octant,
        )
        moved = study.experiment.with_baseline(self.distance, self.density)
        return replace(study, experiment=constrained(moved, config, Path()))


@with_options(fit_options=FitOptions)
def chosen_study(
    experiment: ExperimentName = "dune",
    truth: Truth = None,
    defines: Defines = None,
    search_path: SearchPath = None,
    exposure_scale: ExposureScale = 1.0,
    exposure: Annotated[
        float | None,
        typer.Option(
            "--nominal-exposure", metavar="KT_MW_YR", help="State the exposure that the .glb file stands for."
        ),
    ] = None,
    events: EventPatterns = None,
    flux: FluxFile = None,
    original_flux: OriginalFlux = None,
    neutrons: Neutrons = None,
    detector: DetectorFile = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of the random numbers. [default: 0]")] = None,
    other_generators: Annotated[
        list[str] | None,
        typer.Option(
            "--other-generator",
            metavar="GLOB",
            help="Another generator's events, to size the uncertainty. Repeatable. [default: the shipped ones]",
        ),
    ] = None,
    known_response: Annotated[
        bool,
        typer.Option("--known-response", help="Take the response and the spectrum as exact, with no near detector."),
    ] = False,
    *,
    fit_options: FitOptions,
) -> "Study":
    """The experiment or config that was named, with the command line's options applied on top of it."""
    from nuosc_dnn.workflows.study import load_study

    options: dict[str, Any] = loading_keywords(truth, defines, search_path, exposure_scale) | {
        "physics": fit_options.physics,
        "engines": assignments("--engine", fit_options.engines),
        "chi_functions": assignments("--chi-function", fit_options.chi_functions),
    }
    study = load_study(experiment, **options, exposure=exposure)
    study = fit_options.applied_to(study).using(other_generators=other_generators or (), known_response=known_response)
    study = replace(study, fluxes=(flux or study.fluxes[0], original_flux or study.fluxes[1]))
    if neutrons and study.detector and not detector:
        return study.using(events, study.detector.with_neutrons(neutrons), seed)
    return study.using(events, chosen_detector(neutrons, detector), seed)


@with_options(study=chosen_study)
def chosen_analysis(study: "Study", response: ResponseName = None) -> "Study":
    """The study, with the response already swapped into its experiment."""
    if response is None and study.events and not study.config.events:
        raise InputError("--events has no effect without --response")
    if response is None and study.other_generators and not study.config.other_generators:
        raise InputError("--other-generator has no effect without --response")
    if response is None and any(study.fluxes) and not study.config.flux:
        raise InputError("--flux reweights a response's events, and not the experiment: it needs --response")
    return replace(study, experiment=study.with_response(response)) if response else study


@dataclass(frozen=True)
class Output:
    """Where a result goes. The files are checked before the work, so that no long run ends in a refusal."""

    as_json: Json = False
    file: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Save the result as JSON.")] = None
    overwrite: Overwrite = False

    def __post_init__(self) -> None:
        refuse_existing([self.file] if self.file else [], self.overwrite)

    def show(self, result: "Result") -> None:
        if self.file:
            result.save(self.file, self.overwrite)
        show(result, self.as_json)


@dataclass(frozen=True)
class PlottedOutput(Output):
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a plot, as .png, .pdf or .svg.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plot and self.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"--plot {self.plot}: the name must end in .png, .pdf or .svg")
        refuse_existing([self.plot] if self.plot else [], self.overwrite)

    def draw(self, result: "Result", function: str, panels: Sequence[str] = ()) -> None:
        """Show the result, and plot it with that function of ``nuosc_dnn.plots``, once for each name in ``panels``."""
        if self.plot:
            from nuosc_dnn import plots
            from nuosc_dnn.plots.style import save

            arguments = [[result, name] for name in panels] or [[result]]
            rows, columns = (len(arguments) + 2) // 3, min(len(arguments), 3)

            def fill(figure: Any) -> None:
                for number, each in enumerate(arguments, start=1):
                    getattr(plots, function)(*each, ax=figure.add_subplot(rows, columns, number))

            with staged_file(self.plot, self.overwrite) as scratch:
                save(fill, scratch, size=(4.2 * columns, 3.4 * rows) if columns > 1 else None)
        self.show(result)
