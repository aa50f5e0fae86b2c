"""Loading an experiment, alone or with the responses that a fit config names."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import globes_bridge
from nuosc_dnn.core.errors import InputError, NuoscWarning, unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.progress import log
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.experiment.aedl_import import datasets_of, exposure_of, megawatts, with_built_in_functions
from nuosc_dnn.experiment.binning import Swap
from nuosc_dnn.experiment.model import Experiment, combine
from nuosc_dnn.experiment.priors import PriorTable
from nuosc_dnn.oscillation.parameters import Parameters, Settings
from nuosc_dnn.oscillation.physics import STANDARD, Physics
from nuosc_dnn.oscillation.physics import physics as physics_named
from nuosc_dnn.workflows.atmospheric import atmospheric_experiment, with_calorimetry
from nuosc_dnn.workflows.config import BUILT_IN, Config, ExperimentChoice, ResponseChoice, located, read_config

if TYPE_CHECKING:
    from nuosc_dnn.events.source import Paths, Source
    from nuosc_dnn.response.model import Response
    from nuosc_dnn.response.table_plan import TableResponse

_BUILT_IN_FILE = Path(__file__).parents[1] / "data" / "dune" / "dune.glb"
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
_FILE_OPTIONS = ("events", "file", "files")

Variables = Mapping[str, float | Sequence[float]]


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def _read(
    definition: ExperimentChoice,
    folder: Path,
    variables: Variables,
    search_path: Sequence[str | Path],
    engines: Collection[str],
    chi_functions: Mapping[str, str],
    detector: Detector | None = None,
    seed: int = 0,
) -> Experiment:
    if definition.atmospheric:
        experiment = atmospheric_experiment(definition.atmospheric, folder, _BUILT_IN_FILE.parent)
    else:
        is_built_in = definition.file.lower() == BUILT_IN
        path = _BUILT_IN_FILE if is_built_in else folder / Path(definition.file).expanduser()
        places = [*map(Path, search_path), *(folder / Path(place).expanduser() for place in definition.search_path)]
        all_variables = {**definition.variables, **variables}
        read = with_built_in_functions(globes_bridge.read(path, all_variables, places, engines), chi_functions)
        provenance = Provenance.of(read.files, variables=all_variables)
        experiment = Experiment.of(
            "DUNE-like (built in)" if is_built_in else path.name,
            datasets_of(read),
            exposure=definition.exposure or exposure_of(read, 1.0 if is_built_in else megawatts(provenance)),
            provenance=provenance,
        )
    experiment = with_calorimetry(experiment, detector, seed)
    experiment = experiment.scaled(definition.exposure_scale, antineutrino_fraction=definition.antineutrino_fraction)
    experiment = experiment.with_baseline(definition.distance, definition.density)
    for systematic in definition.systematics:
        experiment = experiment.with_systematic(**systematic.model_dump())
    return experiment


@dataclass(frozen=True)
class Study:
    """An experiment, and the responses to try in it. Make one with ``load_study``.

    ``events``, ``detector`` and ``seed`` go to every response plugin that takes them and is not given its own.

    Attributes:
        experiment: The experiment, with its own response.
        config: The contents of the config file.
        folder: The folder from which the config's relative paths start.
        origin: The name of the config file, for messages.
        events: The events from which responses are built. None stands for the shipped sample.
        detector: The simulated detector. None stands for the default one.
        seed: The seed of the random numbers.
        fluxes: The files of the flux to which the events are reweighted, and of their original flux.
        known_response: Whether responses are taken to be known exactly.
        other_generators: The events of other generators, which size the uncertainty of a response.

    >>> import nuosc_dnn as nd
    >>> nd.load_study("dune").with_response("calorimetric").name
    'DUNE-like (built in) with calorimetric'
    """

    experiment: Experiment
    config: Config
    folder: Path
    origin: str = ""  # the config's name, for messages
    events: "Paths | Source | None" = None
    detector: Detector | None = None
    seed: int = 0
    fluxes: tuple[str | None, str | None] = (None, None)  # the wanted one and the events' original one
    known_response: bool = False
    other_generators: "Sequence[Paths | Source]" = ()

    def using(
        self,
        events: "Paths | Source | None" = None,
        detector: Detector | None = None,
        seed: int | None = None,
        other_generators: "Sequence[Paths | Source]" = (),
        known_response: bool = False,
    ) -> "Study":
        """Make a copy in which whatever is given here replaces the config's setting.

        Args:
            events: The events from which responses are built.
            detector: The simulated detector.
            seed: The seed of the random numbers.
            other_generators: The events of other generators, which size the uncertainty of a response.
            known_response: True takes responses to be known exactly. It cannot be given with ``other_generators``.

        >>> import nuosc_dnn as nd
        >>> nd.load_study("dune").using(seed=7).seed
        7
        """
        if known_response and other_generators:
            raise InputError("a known response has no uncertainty to size: give either it or other generators")
        given: dict[str, Any] = {"events": events or None, "detector": detector, "seed": seed}
        given |= {"other_generators": other_generators or None, "known_response": known_response or None}
        changes = {name: value for name, value in given.items() if value is not None}
        for name, choice in self.config.responses.items():
            for key in sorted(changes.keys() & (choice.model_extra or {}).keys()):
                warnings.warn(f"{self.origin}: the response {name} keeps its own {key}", NuoscWarning, stacklevel=2)
        study = replace(self, **changes)
        if (study.detector, study.seed) != (self.detector, self.seed):
            study = replace(study, experiment=with_calorimetry(study.experiment, study.detector, study.seed))
        return study.treating_own_responses_alike() if changes else study

    def treating_own_responses_alike(self) -> "Study":
        """Give an atmospheric experiment's own response, which is simulated, the same uncertainty as any other.

        ``load_study`` and ``using`` do this already. A study of a beam is returned as it is.

        >>> import nuosc_dnn as nd
        >>> study = nd.load_study("dune")
        >>> study.treating_own_responses_alike() is study
        True
        """
        if not any(swap.is_own for swap in self.experiment.swaps):
            return self
        from nuosc_dnn.response.recipes import with_other_generators

        def treated(swap: Swap) -> Swap:
            response = with_other_generators(swap.response, self._other_sources)
            return replace(swap, response=response, is_known=swap.is_known or self.known_response)

        return replace(self, experiment=self.experiment.with_swaps(lambda swap: treated(swap) if swap.is_own else swap))

    @cached_property
    def source(self) -> "Source":
        """The study's generator events, weighted to the flux that its config asks for."""
        from nuosc_dnn.events.reweighting import with_flux

        return with_flux(self.events, *self.fluxes)

    @cached_property
    def _other_sources(self) -> "list[Source]":
        from nuosc_dnn.events.source import as_source

        given = self.other_generators
        return [as_source(each) for each in ([given] if isinstance(given, str | Path) else given)]

    def _choice(self, name: str) -> ResponseChoice:
        from nuosc_dnn.response.registry import plugin_names

        if name not in self.config.responses and name not in plugin_names():
            raise unknown_name("response", name, {*self.config.responses, *plugin_names()})
        return self.config.responses.get(name) or ResponseChoice(plugin=name)

    def _place(self, name: str) -> str:
        return f"{self.origin}: responses.{name}" if name in self.config.responses else ""

    def options(self, name: str) -> dict[str, Any]:
        """Give the checked options with which a response's plugin would be called.

        Args:
            name: The name of a response in the config, or of a plugin.

        >>> import nuosc_dnn as nd
        >>> nd.load_study("dune").using(seed=7).options("calorimetric")["seed"]
        7
        """
        from nuosc_dnn.response.registry import checked_options, options_of, plugin

        choice = self._choice(name)
        with _at(self._place(name)):
            taken = options_of(plugin(choice.plugin))
            given = choice.model_extra or {}
            named = {key.lower() if key.lower() in taken else key: value for key, value in given.items()}
            if len(named) < len(given):
                raise InputError("a key is given twice, in different letter case")
            own = {key: located(value, self.folder, key in _FILE_OPTIONS) for key, value in named.items()}
            if hasattr(plugin(choice.plugin), "plan"):  # a table is reconstructed already
                return checked_options(choice.plugin, own)
            common = {"events": "source", "detector": "detector", "seed": "seed"}
            shared = {key: getattr(self, field) for key, field in common.items() if key in taken and key not in own}
            return checked_options(
                choice.plugin, {key: value for key, value in shared.items() if value is not None} | own
            )

    def default_options(self, name: str) -> dict[str, Any]:
        """Give every option of a response's plugin, with its default value.

        Args:
            name: The name of a response in the config, or of a plugin.

        >>> import nuosc_dnn as nd
        >>> "resolution" in nd.load_study("dune").default_options("gaussian")
        True
        """
        from nuosc_dnn.response.registry import options_of, plugin

        return {key: each.default for key, each in options_of(plugin(self._choice(name).plugin)).items()}

    def plan(self, name: str) -> "TableResponse | None":
        """Describe what a response reads, if it comes from a table of reconstructed events. Otherwise give None.

        Args:
            name: The name of a response in the config, or of a plugin.

        >>> import nuosc_dnn as nd
        >>> nd.load_study("dune").plan("calorimetric") is None
        True
        """
        from nuosc_dnn.response.registry import plugin
        from nuosc_dnn.response.table_plan import TableResponse

        plan, options = getattr(plugin(self._choice(name).plugin), "plan", None), self.options(name)
        with _at(self._place(name)):
            found = plan and plan(**options)
        return found if isinstance(found, TableResponse) else None

    def response(self, name: str, compute: Compute | None = None, **changes: Any) -> "Response":
        """Build one response, with the study's events, detector and seed.

        Args:
            name: The name of a response in the config, or of a plugin.
            compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all
                cores.
            changes: Options of the plugin that replace the config's.

        >>> import nuosc_dnn as nd
        >>> nd.load_study("dune").response("gaussian", resolution=0.1)
        <Response for nue, nuebar, numu, numubar>
        """
        from nuosc_dnn.response.recipes import with_other_generators
        from nuosc_dnn.response.registry import options_of, plugin, response

        choice, options = self._choice(name), self.options(name)
        if "compute" in options_of(plugin(choice.plugin)):
            options["compute"] = compute

        def made(**kind: bool) -> "Response":
            found = response(choice.plugin, **options | changes | kind)
            return with_other_generators(found, self._other_sources, compute)

        kinds = {setup.atmosphere is not None for setup in self.experiment.setups}
        with _at(self._place(name)):
            if kinds == {False} or "atmospheric" in options or "atmospheric" not in options_of(plugin(choice.plugin)):
                return made()
            return made(atmospheric=True) if kinds == {True} else replace(made(), atmospheric=made(atmospheric=True))

    def responses(self, names: Sequence[str], compute: Compute | None = None) -> dict[str, "Response"]:
        """Build several responses, and give them by name. Those that read the same tables do so in one pass.

        Args:
            names: The names of responses in the config, or of plugins.
            compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all
                cores.

        >>> import nuosc_dnn as nd
        >>> list(nd.load_study("dune").responses(["calorimetric"]))
        ['calorimetric']
        """
        from nuosc_dnn.response.tables import read_responses

        plans = {name: self.plan(name) for name in names}
        of_tables = {name: plan for name, plan in plans.items() if plan and sum(map(bool, plans.values())) > 1}
        with _at(self.origin):
            made = read_responses(of_tables, compute)
        for name in [name for name in plans if name not in made]:
            log.info("Building the response %s", name)
            made[name] = self.response(name, compute)
        return {name: made[name] for name in plans}

    def swapped(self, response: "Response", channels: Sequence[str] = ()) -> Experiment:
        """Give the experiment with a response of your own in it, whose uncertainty is treated as the study says.

        Args:
            response: The response.
            channels: Patterns for more channels that it describes, as in ``Experiment.with_response``.

        >>> import nuosc_dnn as nd
        >>> len(nd.load_study("dune").swapped(nd.response("gaussian", resolution=0.1)).swaps)
        1
        """
        from nuosc_dnn.response.recipes import with_other_generators

        if response.simulation and not response.simulation.other_generators:
            response = with_other_generators(response, self._other_sources)
        swapped = self.experiment.with_response(response, channels=channels)
        return swapped.with_known_response() if self.known_response else swapped

    def with_response(
        self, name: str, response: "Response | None" = None, compute: Compute | None = None
    ) -> Experiment:
        """Give the experiment with a named response swapped in.

        Args:
            name: The name of a response in the config, or of a plugin.
            response: That response, if it has been built already.
            compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all
                cores.

        >>> import nuosc_dnn as nd
        >>> nd.load_study("dune").with_response("calorimetric").name
        'DUNE-like (built in) with calorimetric'
        """
        response = response or self.response(name, compute)
        with _at(self._place(name)):
            swapped = self.swapped(response, self._choice(name).channels)
        return replace(swapped, name=f"{swapped.name} with {name}")


def _one_model(given: str | Physics | None, engines: Mapping[str, str | Physics]) -> Physics:
    models = list(dict.fromkeys(map(physics_named, [*([given] if given else []), *engines.values()])))
    if len(models) > 1:
        names = " and ".join(each.name for each in models)
        raise InputError(f"all detectors of a fit share one oscillation model, so choose one of {names}")
    return models[0] if models else STANDARD


def constrained(experiment: Experiment, config: Config, folder: Path) -> Experiment:
    """The experiment with a config's priors, free parameters and bounds."""
    for table in config.prior_tables:
        files = (folder / Path(file).expanduser() for file in (table.file, table.inverted) if file)
        experiment = experiment.with_prior(*(PriorTable.read(file, table.quantities) for file in files))
    experiment = experiment.with_priors(**config.priors).with_free(*config.free)
    return experiment.with_bounds(ordering=config.ordering, octant=config.octant, **config.bounds)


def load_study(
    source: str | Path = BUILT_IN,
    *,
    truth: Settings | Parameters | None = None,
    variables: Variables | None = None,
    search_path: Sequence[str | Path] = (),
    exposure_scale: float = 1.0,
    exposure: float | None = None,
    physics: str | Physics | None = None,
    engines: Mapping[str, str | Physics] | None = None,
    chi_functions: Mapping[str, str] | None = None,
) -> Study:
    """Load an experiment together with the responses, events, detector and run plan that its config names.

    The arguments are those of ``load_experiment``. No response of the config is built until it is asked for.

    Args:
        source: The path of a GLoBES definition (``.glb``) or of a config, or the name of a built-in experiment:
            ``dune`` or ``atmospheric``.
        truth: True parameters that differ from the default ones, such as ``{"theta23": "40deg"}``.
        variables: Values of AEDL variables, by name. They are set before the definition is read.
        search_path: More folders in which to look for the files that the definition includes.
        exposure_scale: The factor by which the exposure is multiplied.
        exposure: The definition's own exposure in kt·MW·yr, for one from which that cannot be read. It changes no event
            rate.
        physics: The oscillation model: ``nsi``, ``sterile``, the name of a plugin, or a ``Physics``. By default it is
            the standard one.
        engines: The oscillation model that each ``$oscillation_engine`` in the definition stands for.
        chi_functions: For each χ² function that the definition's author wrote, the name of one of GLoBES's own to use
            instead.

    >>> import nuosc_dnn as nd
    >>> nd.load_study("dune").experiment.name
    'DUNE-like (built in)'
    """
    is_config = Path(source).suffix.lower() in _CONFIG_SUFFIXES
    origin, folder = (str(source), Path(source).absolute().parent) if is_config else ("", Path())
    config = read_config(Path(source)) if is_config else Config(experiment=[ExperimentChoice(file=str(source))])
    places = [search_path] if isinstance(search_path, str | Path) else search_path
    with _at(origin):
        named, stand_ins = {**config.engines, **(engines or {})}, {**config.chi_functions, **(chi_functions or {})}
        parts = [
            _read(definition, folder, variables or {}, places, named, stand_ins, config.detector, config.seed)
            for definition in config.experiment
        ]
        experiment = combine(parts, config.shared_systematics) if len(parts) > 1 else parts[0]
        if near := config.near_detector:
            own = _read(near.definition, folder, variables or {}, places, named, stand_ins) if near.definition else None
            experiment = experiment.with_near_detector(own, near.floor)
        experiment = experiment.with_physics(_one_model(physics or config.physics, named))
        experiment = experiment.with_baseline(config.distance, config.density)
        with _at("truth"):
            experiment = experiment.with_truth(config.truth)
        experiment = constrained(experiment, config, folder).scaled(config.exposure_scale)
        for systematic in config.systematics:
            experiment = experiment.with_systematic(**systematic.model_dump())
        if config.data:
            experiment = experiment.with_data(config.data)
    if exposure is not None:
        if not 0 < exposure < float("inf"):
            raise InputError(f"the exposure must be positive, not {exposure}")
        experiment = replace(experiment, exposure=exposure)
    if is_config:
        written = Provenance.of([Path(source)])
        provenance = experiment.provenance.including(written, config=config.model_dump(mode="json", exclude_unset=True))
        experiment = replace(experiment, provenance=provenance)
    events = located(config.events, folder, is_path=True) or None
    experiment = experiment.with_truth(truth).scaled(exposure_scale)
    flux, original = (name and str(folder / Path(name).expanduser()) for name in (config.flux, config.original_flux))
    others = located(config.other_generators, folder, is_path=True)
    study = Study(
        experiment,
        config,
        folder,
        origin,
        events,
        config.detector,
        config.seed,
        (flux, original),
        config.known_response,
        others,
    )
    for name in config.responses:
        study.options(name)
    return study.treating_own_responses_alike()


def load_experiment(
    source: str | Path = BUILT_IN,
    *,
    truth: Settings | Parameters | None = None,
    variables: Variables | None = None,
    search_path: Sequence[str | Path] = (),
    exposure_scale: float = 1.0,
    exposure: float | None = None,
    physics: str | Physics | None = None,
    engines: Mapping[str, str | Physics] | None = None,
    chi_functions: Mapping[str, str] | None = None,
) -> Experiment:
    """Load an experiment: its beam, its detectors, its true oscillation parameters and their priors.

    This is the first step of most analyses. To get the responses that a config names as well, use ``load_study``.

    Args:
        source: The path of a GLoBES definition (``.glb``) or of a config, or the name of a built-in experiment:
            ``dune`` or ``atmospheric``.
        truth: True parameters that differ from the default ones, such as ``{"theta23": "40deg"}``.
        variables: Values of AEDL variables, by name. They are set before the definition is read.
        search_path: More folders in which to look for the files that the definition includes.
        exposure_scale: The factor by which the exposure is multiplied.
        exposure: The definition's own exposure in kt·MW·yr, for one from which that cannot be read. It changes no event
            rate.
        physics: The oscillation model: ``nsi``, ``sterile``, the name of a plugin, or a ``Physics``. By default it is
            the standard one.
        engines: The oscillation model that each ``$oscillation_engine`` in the definition stands for.
        chi_functions: For each χ² function that the definition's author wrote, the name of one of GLoBES's own to use
            instead.

    >>> import nuosc_dnn as nd
    >>> dune = nd.load_experiment("dune", truth={"theta23": "40deg"}, exposure_scale=0.5)
    >>> round(dune.exposure), dune.exposure_unit
    (312, 'kt·MW·yr')
    """
    return load_study(
        source,
        truth=truth,
        variables=variables,
        search_path=search_path,
        exposure_scale=exposure_scale,
        exposure=exposure,
        physics=physics,
        engines=engines,
        chi_functions=chi_functions,
    ).experiment


def as_study(experiment: Experiment | Study | str | Path) -> Study:
    if isinstance(experiment, Experiment):
        return Study(experiment, Config(), Path())
    return experiment if isinstance(experiment, Study) else load_study(experiment)
