"""The main job: from events to exposure gains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.progress import log
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import EventFiles, Paths, Source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.response.model import Response
from nuosc_dnn.response.registry import response
from nuosc_dnn.response.simulation import Simulation
from nuosc_dnn.sensitivity.comparison import Comparison, compare_experiments
from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES, figure
from nuosc_dnn.workflows.study import Study, as_study

DEFAULT_RESPONSES = ("calorimetric", "paper", "calorimetric_classes", "best")

Responses = Mapping[str, Experiment | Response] | Sequence[str]


def _swapped(study: Study, responses: Responses | None, compute: Compute) -> dict[str, Experiment]:
    baseline = study.experiment
    if isinstance(responses, Mapping):
        swapped = {
            name: baseline.with_response(each) if isinstance(each, Response) else each
            for name, each in responses.items()
        }
        for name, each in swapped.items():
            if not isinstance(each, Experiment):
                raise InputError(f"{name} is a {type(each).__name__}, and not a Response or an Experiment")
            if each.truth != baseline.truth or each.priors != baseline.priors:
                raise InputError(
                    f"{name} has another truth or other priors than {baseline.name}, so no gain is defined"
                )
        return swapped
    names = [responses] if isinstance(responses, str) else responses or study.config.responses or DEFAULT_RESPONSES
    for name in names:
        study.options(name)
    swapped = {}
    for name in dict.fromkeys(names):
        log.info("Building the response %s", name)
        swapped[name] = study.with_response(name, compute=compute)
    return swapped


def _rival_key(simulation: Simulation, has_classes: bool, channels: tuple[str, ...]) -> tuple[object, ...]:
    events = simulation.events
    identity = events.paths if isinstance(events, EventFiles) else id(events)
    return identity, simulation.detector, simulation.seed, has_classes, channels


def _rivals(study: Study, swapped: Mapping[str, Experiment], compute: Compute) -> dict[str, Experiment]:
    """Calorimetry on each response's own events. A formula has none, and is set against the study's."""
    known: dict[tuple[object, ...], Experiment] = {}
    for experiment in swapped.values():
        if (origin := experiment.origin) and origin.experiment is study.experiment and origin.response.simulation:
            settings = origin.response.provenance.settings
            if settings.get("plugin", "").startswith("calorimetric") and settings["shape"] == "full":
                known[_rival_key(origin.response.simulation, origin.response.has_classes, origin.channels)] = experiment
    rivals = {}
    for name, experiment in swapped.items():
        if (origin := experiment.origin) is None:
            continue
        simulation, has_classes = origin.response.simulation, origin.response.has_classes
        if simulation is None and not origin.response.is_formula:
            continue
        simulation = simulation or Simulation(study.source, study.detector or Detector.realistic(), study.seed)
        if (key := _rival_key(simulation, has_classes, origin.channels)) not in known:
            options = {"events": simulation.events, "detector": simulation.detector, "seed": simulation.seed}
            calorimetry = response("calorimetric", classes=has_classes, compute=compute, **options)
            try:
                rival = study.experiment.with_response(calorimetry, channels=origin.channels)
            except InputError:
                if origin.response.is_formula:
                    continue  # it also holds where the events do not reach, as at a reactor
                raise
            known[key] = replace(rival, name="calorimetry")
        rivals[name] = known[key]
    return rivals


def compare(
    experiment: Experiment | Study | str | Path = "dune",
    responses: Responses | None = None,
    *,
    events: Paths | Source | None = None,
    detector: Detector | None = None,
    seed: int | None = None,
    figures: Sequence[str] = STANDARD_FIGURES,
    output: str | Path | None = None,
    overwrite: bool = False,
    compute: Compute | None = None,
) -> Comparison:
    """What each response is worth, in exposure, over the experiment's own and over calorimetry on the same events.

    ``responses`` maps names to responses or to experiments that have one swapped in; or it lists the names of plugins
    and of the config's responses, which are then built from ``events``. Left out, they are the config's, or else
    calorimetry and the networks. ``output`` is a folder for results.json, the plots and an HTML report.
    """
    study, compute = as_study(experiment).using(events, detector, seed), Compute.of(compute)
    names = [figure(name).name for name in figures]
    if output is not None:
        from nuosc_dnn.workflows import report

        report.check_place(Path(output), overwrite)
    swapped = _swapped(study, responses, compute)
    log.info("Fitting")
    result = compare_experiments(
        study.experiment, swapped, _rivals(study, swapped, compute), names, study.seed, compute
    )
    if output is not None:
        report.write_report(result, study.experiment, swapped, Path(output), overwrite, compute)
    return result
