"""The main job: from events to exposure gains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.progress import log
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import EventFiles, Paths, Source
from nuosc_dnn.experiment.binning import Swap
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.setup import Setup
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.generators import GeneratorUncertainty
from nuosc_dnn.response.model import Response, Simulation
from nuosc_dnn.response.recipes import with_other_generators
from nuosc_dnn.response.registry import plugin_names, response
from nuosc_dnn.sensitivity.comparison import OWN_RESPONSE, Comparison
from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES, figure
from nuosc_dnn.sensitivity.pairs import CALORIMETRY, CLASSED_CALORIMETRY, Contender, compare_experiments
from nuosc_dnn.workflows.study import Study, as_study

DEFAULT_RESPONSES = (CALORIMETRY, "paper", CLASSED_CALORIMETRY, "best")

Responses = Mapping[str, Experiment | Response] | Sequence[str]


def _experiment_with(study: Study, name: str, given: Experiment | Response) -> Experiment:
    experiment = study.swapped(given) if isinstance(given, Response) else given
    if not isinstance(experiment, Experiment):
        raise InputError(f"{name} is a {type(experiment).__name__}, and not a Response or an Experiment")
    if experiment.truth != study.experiment.truth or experiment.priors != study.experiment.priors:
        raise InputError(
            f"{name} has another truth or other priors than {study.experiment.name}, so no gain is defined"
        )
    return experiment.with_known_response() if study.known_response else experiment


def _experiments(study: Study, responses: Responses, baseline: str | None, compute: Compute) -> dict[str, Experiment]:
    """The experiment with each response in it, the baseline's among them."""
    given: dict[str, Experiment] = {}
    if isinstance(responses, Mapping):
        given, names = {name: _experiment_with(study, name, each) for name, each in responses.items()}, []
    else:
        names = list(responses)
    if baseline is not None and baseline not in given:
        if baseline not in (known := {*study.config.responses, *plugin_names()}):
            raise unknown_name("baseline", baseline, known | given.keys())
        names.append(baseline)
    built = study.responses(names, compute)
    return given | {name: study.with_response(name, each) for name, each in built.items()}


class _Rivals:
    """Calorimetry on the events of each response, built once for each set of events. A formula takes the study's."""

    def __init__(self, study: Study, experiments: Mapping[str, Experiment], compute: Compute) -> None:
        self.study, self.compute = study, compute
        self.responses: dict[object, Response] = {}
        for each in (swap.response for experiment in experiments.values() for swap in experiment.swaps):
            settings = each.provenance.settings
            if each.simulation and settings.get("plugin", "").startswith(CALORIMETRY) and settings["shape"] == "full":
                self.responses[self._key(each.simulation, CLASSED_CALORIMETRY if each.has_classes else CALORIMETRY)] = (
                    each
                )

    @staticmethod
    def _key(simulation: Simulation, plugin: str) -> object:
        sources = (simulation.events, *simulation.other_generators)
        events = tuple(each.paths if isinstance(each, EventFiles) else id(each) for each in sources)
        return plugin, events, simulation.detector, simulation.seed, simulation.atmospheric

    def _response(self, plugin: str, simulation: Simulation | None, is_atmospheric: bool = False) -> Response:
        study, detector = self.study, self.study.detector or Detector.realistic()
        simulation = simulation or Simulation(study.source, detector, study.seed, is_atmospheric)
        if (key := self._key(simulation, plugin)) not in self.responses:
            options = dict(vars(simulation))
            others = options.pop("other_generators")
            made = response(plugin, compute=self.compute, **options)
            self.responses[key] = with_other_generators(made, others, self.compute)
        return self.responses[key]

    def _instead_of(self, setup: Setup, plugin: str) -> Setup:
        """The setup with calorimetry in place of its responses. It is uncertain only where those are."""

        def changed(swap: Swap) -> Swap:
            made = self._response(plugin, swap.response.simulation, bool(setup.atmosphere))
            return replace(swap, response=made, is_known=swap.is_known or swap.response.uncertainty is None)

        return replace(setup, swaps=tuple(swap if swap.is_own else changed(swap) for swap in setup.swaps))

    def _stand_in(self, *experiments: Experiment) -> GeneratorUncertainty | None:
        """The uncertainty of calorimetry, on the events of the first response that is uncertain among generators."""
        uncertain = [
            swap.response
            for each in experiments
            for swap in each.swaps
            if swap.response.uncertainty and not swap.is_known
        ]
        return self._response(CALORIMETRY, uncertain[0].simulation).uncertainty if uncertain else None

    def contender(self, experiment: Experiment, baseline: Experiment) -> Contender:
        responses, alone = (
            [swap.response for swap in experiment.swaps if not swap.is_own],
            Contender(experiment, stand_in=self._stand_in(experiment, baseline)),
        )
        formulas = [all(isinstance(kernel, Gaussian) for kernel in each.kernels.values()) for each in responses]
        if not responses or not all(
            each.simulation or is_formula for each, is_formula in zip(responses, formulas, strict=True)
        ):
            return alone
        rival, rivals = responses[-1].rival, {}
        for plugin in dict.fromkeys([rival, CLASSED_CALORIMETRY] if responses[-1].has_classes else [rival]):
            changed = experiment.with_setups(partial(self._instead_of, plugin=plugin))
            rivals[plugin] = replace(changed, name=f"{experiment.name.partition(' with ')[0]} with {plugin}")
        # A formula also holds where the events do not reach, as at a reactor.
        is_reached = not all(formulas) or any(setup.takes_last_response for setup in rivals[rival].setups)
        return alone._replace(calorimetry=rivals, rival=rival) if is_reached else alone


def compare(
    experiment: Experiment | Study | str | Path = "dune",
    responses: Responses | None = None,
    *,
    baseline: str | Experiment | Response | None = None,
    events: Paths | Source | None = None,
    detector: Detector | None = None,
    seed: int | None = None,
    other_generators: Sequence[Paths | Source] = (),
    known_response: bool = False,
    figures: Sequence[str] = STANDARD_FIGURES,
    has_parts: bool = True,
    output: str | Path | None = None,
    overwrite: bool = False,
    compute: Compute | None = None,
) -> Comparison:
    """Compute what each response is worth in exposure, over a baseline and over calorimetry on the same events.

    If the baseline needs s times the exposure to reach the same figure of merit, the gain is s − 1.

    Args:
        experiment: An experiment or a study, or what ``load_study`` takes.
        responses: Responses by name, or experiments that have one swapped in. Or a list of the names of plugins and
            of the config's responses, which are then built here. By default these are the config's, or else
            calorimetry and the networks.
        baseline: One of those names, or a response or an experiment. By default it is the config's ``baseline``, or
            else the experiment's own response.
        events: The generator events for the responses that are built here.
        detector: The detector for those.
        seed: The seed of its smearing.
        other_generators: The events of other generators, which size the uncertainty of the responses from events.
            By default the shipped ones do.
        known_response: Leave out that uncertainty, that of the spectrum, and the near detector.
        figures: The names of the figures of merit.
        has_parts: Whether a selection's gain is split into its parts, which takes twice as long.
        output: A folder for results.json, the plots and an HTML report.
        overwrite: Whether files in that folder may be replaced.
        compute: Where the work runs.

    >>> import nuosc_dnn as nd
    >>> dune = nd.load_experiment("dune")
    >>> result = nd.compare(dune, {"twice": dune.scaled(2)}, figures=["cp_violation"])
    >>> round(result.gains["twice"]["cp_violation"].gain, 2)
    1.0
    """
    study = as_study(experiment).using(events, detector, seed, other_generators, known_response)
    compute = Compute.of(compute)
    names = [figure(name).name for name in figures]
    if output is not None:
        from nuosc_dnn.workflows import report

        report.check_place(Path(output), overwrite)
    baseline = study.config.baseline if baseline is None else baseline
    asked = (
        [responses] if isinstance(responses, str) else responses or list(study.config.responses) or DEFAULT_RESPONSES
    )
    others = _experiments(study, asked, baseline if isinstance(baseline, str) else None, compute)
    calorimetry = _Rivals(study, others, compute)
    if isinstance(baseline, str):
        reference, baseline_name = others[baseline] if baseline in asked else others.pop(baseline), baseline
    elif baseline is None:
        reference, baseline_name = (
            study.experiment,
            OWN_RESPONSE if all(swap.is_own for swap in study.experiment.swaps) else "the given experiment",
        )
    else:
        reference, baseline_name = _experiment_with(study, "the baseline", baseline), "the given baseline"
    contenders = {name: calorimetry.contender(each, reference) for name, each in others.items()}
    log.info("Fitting")
    result, baselines = compare_experiments(
        replace(reference, name=study.experiment.name), baseline_name, contenders, names, compute, has_parts
    )
    result = result.model_copy(update={"provenance": result.provenance.including(seed=study.seed)})
    if output is not None:
        report.write_report(result, next(iter(baselines.values())), others, Path(output), overwrite, compute)
    return result
