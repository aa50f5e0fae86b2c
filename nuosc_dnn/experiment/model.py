"""An experiment: its detectors, the true parameters and their priors."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.experiment.binning import Swap
from nuosc_dnn.experiment.custom_chi import ChiInput
from nuosc_dnn.experiment.dataset import Channel, Dataset, Sample, check_patterns, is_picked
from nuosc_dnn.experiment.near_detector import DEFAULT_FLOOR, NearDetector, roles
from nuosc_dnn.experiment.priors import (
    DEFAULT_PRIORS,
    OCTANTS,
    ORDERINGS,
    Constraints,
    ExternalPrior,
    GaussianPrior,
    center_and_width,
)
from nuosc_dnn.experiment.setup import NEAR_MARK, Setup
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.experiment.systematics import Systematic
from nuosc_dnn.oscillation.parameters import Parameters, Quantity, Settings
from nuosc_dnn.oscillation.physics import Physics, physics
from nuosc_dnn.response.model import Response


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """One or more detectors that are fitted together, with the true oscillation parameters and their priors.

    Make one with ``load_experiment``. An experiment never changes: its methods return changed copies. The sum ``a + b``
    is an experiment in which both are fitted together.

    Attributes:
        name: The name that tables and plots show.
        setups: Each detector, with the responses, systematics and data that were added to it.
        truth: The true oscillation parameters, at which Asimov data are computed.
        priors: The width of each Gaussian prior, by the name of its parameter.
        exposure: The exposure in ``exposure_unit``, or None if it is not known.
        chi_functions: The χ² functions that ``with_chi_function`` supplied, by name.
        remarks: The notes that ``noting`` added. ``notes`` holds these and all others.
        provenance: The input files and settings from which the experiment was made.
        constraints: The centres of priors, the other prior terms, the bounds, and the freed parameters.

    >>> import nuosc_dnn as nd
    >>> nd.load_experiment("dune").with_truth(theta23="40deg").scaled(0.5)
    <Experiment DUNE-like (built in): nue_app, nuebar_app, numu_dis, numubar_dis>
    """

    name: str
    setups: tuple[Setup, ...]
    truth: Parameters = field(default_factory=Parameters)
    priors: Mapping[str, float] = field(default_factory=DEFAULT_PRIORS.copy)
    exposure: float | None = None  # kt·MW·yr, where known
    chi_functions: Mapping[str, Callable[[ChiInput], float]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    constraints: Constraints = field(default_factory=Constraints)

    def __repr__(self) -> str:
        return f"<Experiment {self.name}: {', '.join(sample.name for sample in self._samples())}>"

    @classmethod
    def of(cls, name: str, datasets: Sequence[Dataset], **fields: Any) -> "Experiment":
        """Make an experiment from datasets, such as an importer builds. Most users want ``load_experiment`` instead.

        Args:
            name: The name of the experiment.
            datasets: The statistical model of each detector.
            fields: Any other attributes, such as ``truth`` or ``exposure``.

        >>> import nuosc_dnn as nd
        >>> nd.Experiment.of("mine", nd.load_experiment("dune").datasets)
        <Experiment mine: nue_app, nuebar_app, numu_dis, numubar_dis>
        """
        return cls(
            name, tuple(Setup(each, role=role) for each, role in zip(datasets, roles(datasets), strict=True)), **fields
        )

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        """The statistical model of each detector. Near detectors that were added to the definition's come last."""
        return tuple(each.dataset for each in (*self.setups, *(setup.near for setup in self.setups)) if each)

    @property
    def far_detector(self) -> Dataset:
        """The dataset with the longest baseline. An atmospheric one counts only where there is no beam."""
        return self.far_setup.dataset

    @property
    def far_setup(self) -> Setup:
        """The setup behind ``far_detector``."""
        return max(self.setups, key=lambda setup: (not setup.atmosphere, setup.own.cells.baseline))

    @property
    def exposure_unit(self) -> str:
        """The unit of ``exposure``: kt·MW·yr for a beam, and kt·yr for atmospheric neutrinos."""
        return "kt·yr" if self.far_setup.atmosphere else "kt·MW·yr"

    @property
    def swaps(self) -> tuple[Swap, ...]:
        """The responses that have been swapped into any of the detectors."""
        return tuple(dict.fromkeys(swap for setup in self.setups for swap in setup.swaps))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how this experiment came about."""
        outside = () if self.has_data else self.constraints.notes_on(self.truth)
        of_setups = (note for setup in self.setups for note in setup.nominal.notes)
        return tuple(dict.fromkeys((*self.remarks, *outside, *of_setups)))

    @property
    def has_data(self) -> bool:
        """Whether the experiment has counts to fit. If it has none, fits use Asimov data."""
        return any(setup.data or any(each.data is not None for each in setup.own.samples) for setup in self.setups)

    def _samples(self) -> Iterator[Sample]:
        return (sample for setup in self.setups for sample in setup.nominal.samples)

    def _channels(self) -> Iterator[Channel]:
        return (channel for sample in self._samples() for channel in sample.channels)

    def with_setups(self, change: Callable[[Setup], Setup]) -> "Experiment":
        """Make a copy in which each detector's setup is changed. The other ``with_`` methods are built on this one.

        Args:
            change: A function that takes a setup and returns the changed one.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").with_setups(lambda setup: setup.without_data()).has_data
        False
        """
        return replace(self, setups=tuple(map(change, self.setups)))

    def with_swaps(self, change: Callable[[Swap], Swap]) -> "Experiment":
        """Make a copy in which each response that was swapped in is changed.

        Args:
            change: A function that takes one of ``swaps``, a response with how it is used, and returns the changed one.

        >>> import nuosc_dnn as nd
        >>> from dataclasses import replace
        >>> sharper = nd.load_experiment("dune").with_response(nd.response("gaussian", resolution=0.1))
        >>> sharper.with_swaps(lambda swap: replace(swap, is_known=True)).swaps[0].is_known
        True
        """
        return self.with_setups(lambda setup: replace(setup, swaps=tuple(map(change, setup.swaps))))

    def noting(self, *notes: str, **settings: Any) -> "Experiment":
        """Make a copy that records more about how it came about. No number changes.

        Args:
            notes: Sentences that are added to ``notes``.
            settings: Values that are added to the provenance.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").noting("The flux is preliminary.").notes
        ('The flux is preliminary.',)
        """
        return replace(self, remarks=(*self.remarks, *notes), provenance=self.provenance.including(**settings))

    def record(self, **settings: Any) -> Provenance:
        """Give the provenance of a result that is computed from this experiment, with its truth, priors and
        systematics.

        Args:
            settings: The result's own settings, which are recorded too.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").record(toys=100).settings["toys"]
        100
        """
        systematics = [
            each.model_dump() for each in dict.fromkeys(each for setup in self.setups for each in setup.systematics)
        ]
        own: dict[str, Any] = {"experiment": self.name, "truth": self.truth.as_dict(), "priors": dict(self.priors)}
        own |= {"exposure": self.exposure, "exposure_unit": self.exposure_unit, "has_data": self.has_data}
        own |= self.constraints.settings() | {"physics": self.truth.physics.name}
        return self.provenance.including(**own, systematics=systematics, **settings)

    def with_truth(self, truth: Settings | Parameters | None = None, **values: float | str) -> "Experiment":
        """Make a copy with other true oscillation parameters. Those that are not named stay as they are.

        Args:
            truth: A ``Parameters``, or a mapping from names to values.
            values: Values by name, which are applied after ``truth``. Angles are in radians, or text such as
                ``"40deg"``, and mass splittings are in eV². ``preset="nufit-6.0"`` starts from a published set.

        >>> import nuosc_dnn as nd
        >>> round(nd.load_experiment("dune").with_truth(theta23="45deg").truth.theta23, 4)
        0.7854
        """
        return replace(self, truth=self.truth.updated(truth or {}).updated(values))

    def with_physics(self, model: str | Physics, **truth: float | str) -> "Experiment":
        """Use another oscillation model. Its new parameters are 0 and fixed, unless they are set, scanned or freed.

        Args:
            model: ``nsi``, ``sterile``, the name of a plugin, or a ``Physics`` of your own.
            truth: True values of its parameters.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").with_physics("sterile", dm41=1, theta24="5deg").truth.dm41
        1.0
        """
        gone = set(self.truth.physics.names) - set(physics(model).names)
        without = self.with_priors(**dict.fromkeys(gone))
        bounds = {name: each for name, each in self.constraints.bounds.items() if name not in gone}
        constraints = replace(without.constraints, free=without.constraints.free - gone, bounds=bounds)
        return replace(without, truth=self.truth.under(model, **truth), constraints=constraints)

    def with_priors(self, **priors: GaussianPrior) -> "Experiment":
        """Set Gaussian priors. Each replaces the one that its parameter had.

        Args:
            priors: By the name of a parameter, of ``density_scale``, or of a quantity such as ``sin2_theta13``,
                ``sin2_2theta13`` or ``dm32``. A width alone is centred on the truth, and ``(center, width)`` is not.
                None removes the prior and lets the parameter float, and a width of 0 fixes it.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").with_priors(sin2_2theta13=(0.0851, 0.0024), theta12=None).priors
        {'dm21': 2.0692e-06, 'density_scale': 0.02, 'sin2_2theta13': 0.0024}
        """
        widths, centers, free = dict(self.priors), dict(self.constraints.centers), set(self.constraints.free)
        stated = [self._quantity(name).parameter.name for name, given in priors.items() if given is not None]
        if repeated := [name for name in stated if stated.count(name) > 1]:
            raise InputError(f"{repeated[0]} is given two Gaussian priors, under different names: give one of them")
        # Removals come first, so that one call can both take the prior from θ13 and put one on its sine.
        for name, given in sorted(priors.items(), key=lambda each: each[1] is not None):
            quantity = self._quantity(name)
            center, width = center_and_width(quantity, given)
            for other in [each for each in widths if self._quantity(each).parameter == quantity.parameter]:
                del widths[other]
                centers.pop(other, None)
            free.discard(quantity.parameter.name)
            if width < math.inf:
                widths[quantity.name] = width
            elif quantity.parameter in self.truth.physics.own_parameters:
                free.add(quantity.parameter.name)
            if center is not None:
                centers[quantity.name] = center
        return replace(
            self, priors=widths, constraints=replace(self.constraints, centers=centers, free=frozenset(free))
        )

    def _quantity(self, name: str) -> Quantity:
        return Quantity.named(name, self.truth.physics, has_density=True)

    def with_free(self, *names: str) -> "Experiment":
        """Make a copy in which fixed parameters are fitted. The parameters of new physics are fixed until they are
        freed.

        Args:
            names: The names of the parameters. One that has a prior keeps it.

        >>> import nuosc_dnn as nd
        >>> sorted(nd.load_experiment("dune").with_physics("nsi").with_free("eps_emu").constraints.free)
        ['eps_emu']
        """
        with_prior = {self._quantity(name).parameter for name, width in self.priors.items() if width > 0}
        return self.with_priors(**{name: None for name in names if self._quantity(name).parameter not in with_prior})

    def with_prior(self, prior: Callable[..., float], inverted: Callable[..., float] | None = None) -> "Experiment":
        """Add a term to χ², from a function or a table. It replaces the default priors on its parameters.

        Args:
            prior: A ``PriorTable``, or a smooth function whose arguments are named after parameters or after
                quantities such as ``sin2_theta23``. Parameters of new physics among them start to float.
            inverted: What holds instead in the inverted ordering. By default ``prior`` holds in both.

        >>> import nuosc_dnn as nd
        >>> def reactor(sin2_2theta13):
        ...     return ((sin2_2theta13 - 0.0851) / 0.0024) ** 2
        >>> list(nd.load_experiment("dune").with_prior(reactor).priors)
        ['theta12', 'dm21', 'density_scale']
        """
        pair, names = (ExternalPrior.of(prior), ExternalPrior.of(inverted or prior)), set()
        for each in pair:
            quantities = [Quantity.named(name, self.truth.physics) for name in each.quantities]
            names |= {quantity.parameter.name for quantity in quantities}
            for quantity, grid in zip(quantities, getattr(each.function, "axes", {}).values(), strict=False):
                for end in min(grid), max(grid):  # which finds a table in degrees
                    quantity.checked(end * (1 - 1e-4))
        defaults = (name for name in names - set(self.constraints.centers) if name in DEFAULT_PRIORS)
        changed = self.with_priors(**{name: None for name in defaults if self.priors.get(name) == DEFAULT_PRIORS[name]})
        changed = changed.with_free(*(names - set(changed.priors)))
        return replace(changed, constraints=replace(changed.constraints, external=(*self.constraints.external, pair)))

    def with_bounds(
        self, *, ordering: str | None = None, octant: str | None = None, **bounds: Sequence[float | str]
    ) -> "Experiment":
        """Hold fits within limits, in place of those that the same parameters had. The truth does not change.

        Args:
            ordering: ``normal`` or ``inverted``, which are bounds on ``dm31``.
            octant: ``lower`` or ``upper``, which are bounds on ``theta23``.
            bounds: The lowest and the highest value of a parameter, or of an angle's sine such as ``sin2_theta23``.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").with_bounds(ordering="inverted").constraints.bounds
        {'dm31': (-1.0, 0.0)}
        """
        given: list[tuple[str, Any]] = list(bounds.items())
        for kind, choice, name, known in (
            ("ordering", ordering, "dm31", ORDERINGS),
            ("octant", octant, "theta23", OCTANTS),
        ):
            if choice is not None:
                if choice.lower() not in known:
                    raise unknown_name(kind, choice, known)
                given.append((name, known[choice.lower()]))
        limits: dict[str, tuple[float, float]] = {}
        for name, ends in given:
            quantity = self._quantity(name)
            if isinstance(ends, str) or np.size(ends) != 2:
                raise InputError(f"the bounds on {name} must be a lowest and a highest value, and not {ends}")
            if quantity.form == "dm32":
                raise InputError("give the bounds on dm31, and not on dm32")
            low, high = (float(quantity.angle(quantity.checked(end))) for end in ends)
            known_low, known_high = limits.get(quantity.parameter.name, (low, high))
            limits[quantity.parameter.name] = low, high = max(low, known_low), min(high, known_high)
            if not low < high:
                raise InputError(f"the bounds on {name} leave no room")
        return replace(self, constraints=replace(self.constraints, bounds={**self.constraints.bounds, **limits}))

    def with_baseline(self, length: float | None = None, density: float | None = None) -> "Experiment":
        """Move the far detector, or change the rock on the way to it.

        Args:
            length: In km. The flux falls with its square, and the layers keep their shares and their densities.
            density: In g/cm³. It replaces the layers by a single one.

        >>> import nuosc_dnn as nd
        >>> nd.load_experiment("dune").with_baseline(810, density=2.84).far_detector.cells.baseline
        810.0
        """
        if length is None and density is None:
            return self
        if not (0 < (1 if length is None else length) <= 12_800 and 0 <= (density or 0) < 100):
            raise InputError("the baseline must be from 0 to 12,800 km, and the density from 0 to 100 g/cm³")
        beams = [setup.own.cells for setup in self.setups if len(setup.own.cells.trajectories) == 1]
        if not beams:
            raise InputError(f"{self.name} has many baselines, so it cannot be given one")
        far = max(cells.baseline for cells in beams)

        def moved(setup: Setup) -> Setup:
            is_far = setup.own.cells in beams and setup.own.cells.baseline == far
            return replace(setup, own=setup.own.moved(length or far, density)) if is_far else setup

        changed = self._without_stale_data("baseline") if length else self
        return changed.with_setups(moved).noting(baseline=length or far, density=density)

    def with_chi_function(self, name: str, function: Callable[[ChiInput], float]) -> "Experiment":
        """Supply a χ² function that the definition names, and that its author's program registered with GLoBES.

        Args:
            name: The name that the definition's rules use for the function.
            function: It takes a ``ChiInput`` and returns the rule's χ², including the priors on its nuisance
                parameters.

        >>> import nuosc_dnn as nd
        >>> def priors_only(given):
        ...     return float(((given.nuisances / given.errors) ** 2).sum())
        >>> list(nd.load_experiment("dune").with_chi_function("chiPriors", priors_only).chi_functions)
        ['chiPriors']
        """
        return replace(self, chi_functions={**self.chi_functions, name: function})

    def with_data(self, data: "Mapping[str, ArrayLike] | Experiment | None") -> "Experiment":
        """Make a copy whose fits use the given counts, instead of the events that are expected at the truth.

        Args:
            data: The counts in every bin of each rule, by the rule's name; ``2:name`` is a rule of the second detector.
                It can also be another experiment, whose expected events are then the data. They go into this
                experiment's bins, so a difference between the two energy scales shows. None returns to Asimov data.

        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> mock = dune.with_data(dune.with_truth(delta_cp=0))
        >>> round(nd.chi2(mock, {"delta_cp": 0}).chi2)
        0
        """
        if data is None:
            return self.with_setups(Setup.without_data).noting(data={})
        if isinstance(data, Experiment):
            counts, record = self._mock_counts(data), data.record().model_dump()
        else:
            counts = self._named_counts(data)
            record = {name: each.tolist() for found in counts for name, each in found.items()}
        setups = (setup.with_data(found) for setup, found in zip(self.setups, counts, strict=True))
        return replace(self, setups=tuple(setups)).noting(data=record)

    def datasets_of(self, nature: "Experiment") -> tuple[Dataset, ...]:
        """Give another experiment's events as this one would analyse them, with one dataset for each of ``datasets``.

        Args:
            nature: The experiment that stands for what really happens. It needs the same rules, classes and bins.

        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> len(dune.datasets_of(dune.with_truth(delta_cp=0)))
        1
        """
        unlike = InputError(f"mock data need the same rules, classes and bins, but {nature!r} is not like {self!r}")
        if len(nature.setups) != len(self.setups):
            raise unlike
        pairs = list(zip(self.setups, nature.setups, strict=True))
        for ours, theirs in list(pairs):
            if ours.near:
                pairs.append((ours.near, replace(theirs, near_detector=ours.near.near_detector).near or theirs))
        found = []
        for ours, theirs in pairs:
            shapes = ([(each.rule, each.edges.round(9).tolist()) for each in one.own.samples] for one in (ours, theirs))
            if next(shapes) != next(shapes):
                raise unlike
            found.append(theirs.as_analysed_by(ours))
            if [each.name for each in found[-1].samples] != [each.name for each in ours.dataset.samples]:
                raise unlike
        return tuple(found)

    def _mock_counts(self, nature: "Experiment") -> list[dict[str, Array]]:
        counts: list[dict[str, Array]] = [{} for _ in self.setups]
        places = [(index, "") for index in range(len(counts))]
        places += [(index, NEAR_MARK) for index, setup in enumerate(self.setups) if setup.near]
        for (index, mark), dataset in zip(places, self.datasets_of(nature), strict=True):
            spectra = Spectra(dataset, nature.truth)
            counts[index] |= {mark + sample.name: spectra.expected(sample) for sample in dataset.samples}
        return counts

    def _named_counts(self, data: Mapping[str, ArrayLike]) -> list[dict[str, Array]]:
        names = [sample.name for sample in self._samples()]
        places = {
            sample.name if names.count(sample.name) == 1 else f"{index + 1}:{sample.name}": (
                index,
                sample.name,
                len(sample),
            )
            for index, setup in enumerate(self.setups)
            for sample in setup.nominal.samples
        }
        for index, setup in enumerate(self.setups):
            for sample in setup.near.dataset.samples if setup.near else ():
                name = NEAR_MARK + sample.name
                places[name if len(self.setups) == 1 else f"{index + 1}:{name}"] = index, name, len(sample)
        counts: list[dict[str, Array]] = [{} for _ in self.setups]
        for name, given in data.items():
            if name.removeprefix("#") not in places:
                raise unknown_name("rule", name, places)
            (index, key, bins), values = places[name.removeprefix("#")], np.array(given, dtype=float)
            if values.shape != (bins,):
                raise InputError(f"the data of rule {name} have {values.size} bins, and the experiment has {bins}")
            if not (np.isfinite(values) & (values >= 0)).all():
                raise InputError(f"the data of rule {name} must be finite and not negative")
            counts[index][key] = values
        return counts

    def _without_stale_data(self, change: str) -> "Experiment":
        """Recorded counts belong to the exposure and the response that they were recorded with."""
        if not self.has_data:
            return self
        return self.with_data(None).noting(f"The recorded data do not hold for another {change}: Asimov data are used.")

    @property
    def antineutrino_fraction(self) -> float:
        """The share of the far detector's running that is in antineutrino mode."""
        beams = {channel.process.beam for channel in self.far_setup.own.channels() if channel.is_signal}
        return sum(beam.running for beam in beams if beam.is_antineutrino_mode) / sum(beam.running for beam in beams)

    def scaled(self, factor: float, *, antineutrino_fraction: float | None = None) -> "Experiment":
        """Make a copy with another exposure. Backgrounds that the definition gives as counts grow with the exposure
        too.

        Args:
            factor: The new exposure divided by the present one.
            antineutrino_fraction: The share of the running that is in antineutrino mode. By default it stays as it is.

        >>> import nuosc_dnn as nd
        >>> round(nd.load_experiment("dune").scaled(2).exposure)
        1248
        """
        if not 0 < factor < math.inf:
            raise InputError(f"the exposure scale must be positive, not {factor}")
        if factor == 1 and antineutrino_fraction is None:
            return self
        settings = {"exposure_scale": factor * self.provenance.settings.get("exposure_scale", 1)}
        by_mode = (factor, factor)
        if antineutrino_fraction is not None:
            if not 0 <= antineutrino_fraction <= 1:
                raise InputError(f"the antineutrino fraction must lie between 0 and 1, not {antineutrino_fraction}")
            if not 0 < (own := self.antineutrino_fraction) < 1:
                raise InputError(f"{self.name} runs in one beam mode only, so its ν/ν̄ split cannot be changed")
            by_mode = factor * (1 - antineutrino_fraction) / (1 - own), factor * antineutrino_fraction / own
            settings["antineutrino_fraction"] = antineutrino_fraction
        changed = self._without_stale_data("exposure").with_setups(
            lambda setup: setup.scaled(lambda beam: factor if setup.atmosphere else by_mode[beam.is_antineutrino_mode])
        )
        return replace(changed, exposure=self.exposure and factor * self.exposure).noting(**settings)

    def with_systematic(
        self, kind: str, error: float, *, rules: Sequence[str] = (), channels: Sequence[str] = (), name: str = ""
    ) -> "Experiment":
        """Add a nuisance parameter with a Gaussian prior.

        Args:
            kind: ``energy_scale``, ``resolution``, ``tilt`` or ``normalisation``; or ``spectrum``, for flux ×
                cross section against the true energy.
            error: The width of the prior, as a fraction.
            rules: Patterns such as ``nue*`` for the rules that it acts on. By default it acts on all.
            channels: Such patterns for the channels.
            name: Systematics of one name are one parameter. Each one without a name is a parameter of its own.

        >>> import nuosc_dnn as nd
        >>> dune, at = nd.load_experiment("dune"), {"dm31": 2.6e-3}
        >>> nd.chi2(dune.with_systematic("energy_scale", 0.02), at).chi2 < nd.chi2(dune, at).chi2
        True
        """
        given = Systematic.checked(kind=kind, error=error, rules=rules, channels=channels, name=name)
        check_patterns("rule", given.rules, (sample.name for sample in self._samples()))
        check_patterns("channel", given.channels, (channel.name for channel in self._channels()))
        taken = {each.name for setup in self.setups for each in setup.systematics}
        numbered = (given.kind, *(f"{given.kind}_{number}" for number in range(2, len(taken) + 3)))
        named = given.model_copy(update={"name": name or next(each for each in numbered if each not in taken)})
        if not any(
            named.acts_on(sample, each) and each.unoscillated.any()
            for sample in self._samples()
            for each in sample.channels
        ):
            raise InputError(f"the systematic {named.name!r} acts on no events: its rules hold none of its channels")
        return self.with_setups(lambda setup: replace(setup, systematics=(*setup.systematics, named)))

    def with_response(self, response: Response, *, channels: Sequence[str] = ()) -> "Experiment":
        """Swap in another energy reconstruction, or a whole selection.

        An energy is first calibrated onto the experiment's own axis, and each true energy keeps its selected events,
        less those that the estimator loses.

        Args:
            response: From ``nd.response``. It describes the charged-current signal and the beam's own νe.
            channels: Patterns for more channels that it describes.

        >>> import nuosc_dnn as nd
        >>> sharper = nd.load_experiment("dune").with_response(nd.response("gaussian", resolution=0.1))
        >>> len(sharper.swaps)
        1
        """
        if any(sample.event_class for sample in self._samples()):
            raise InputError(f"{self.name} has event classes already. Swap the response into the original experiment")
        swap = Swap(response, (channels,) if isinstance(channels, str) else tuple(channels))
        check_patterns("channel", swap.channels, (channel.name for channel in self._channels()))
        check_patterns("rule", response.samples, (sample.name for sample in self._samples()))
        named = [name for name in response.kernels if name.startswith("#")]
        check_patterns("smearing", named, (channel.migration.name for channel in self._channels()))
        changed = self._without_stale_data("response").with_setups(lambda setup: setup.with_swap(swap))
        if not any(setup.takes_last_response for setup in changed.setups):
            raise InputError(
                f"the response covers no true-energy column of any charged-current signal of {self.name}. "
                "Check that its energies are in GeV and span the experiment's, and that it has enough events"
            )
        provenance = changed.provenance.including(response.provenance, response=response.provenance.settings)
        notes = list(response.notes)
        if any(setup.atmosphere for setup in self.setups) and not (response.atmospheric or response).directions:
            notes.append("The response has no directions, so atmospheric events keep those of the summed momentum.")
        return replace(changed, provenance=provenance).noting(*notes)

    def with_near_detector(self, definition: "Experiment | None" = None, floor: float = DEFAULT_FLOOR) -> "Experiment":
        """Add a near detector, with the far detector's estimator and classes.

        The two share the uncertainties of the response, of the energy's scale and resolution, and of the ``spectrum``.
        A response from generator events brings the default near detector by itself.

        Args:
            definition: An experiment of one detector. By default it is a small copy of the far detector, 574 m from
                the source, with its disappearance rules.
            floor: No bin is known to better than this fraction, which stands for what differs between the two.

        >>> import nuosc_dnn as nd
        >>> both = nd.load_experiment("dune").with_systematic("spectrum", 0.05).with_near_detector()
        >>> [len(dataset.samples) for dataset in both.datasets]
        [4, 2]
        """
        if not 0 < floor < 1:
            raise InputError(f"the near detector's floor is a fraction above 0 and below 1, not {floor:g}")
        if definition is not None and (len(definition.setups) != 1 or definition.swaps):
            raise InputError("a near detector's definition is one detector, with its own response")
        near = NearDetector(definition.setups[0].renamed("near", {}).own if definition else None, floor)
        roles = ("alone",) if definition else ("alone", "near")
        changed = self.with_setups(lambda setup: replace(setup, near_detector=near) if setup.role in roles else setup)
        if not any(setup.near or (setup.role == "near" and not definition) for setup in changed.setups):
            raise InputError(
                f"{self.name} has no far detector in a beam, with a disappearance rule, that lacks a near one"
            )
        return changed.noting(near_detector={"definition": definition and definition.provenance.inputs, "floor": floor})

    @property
    def is_uncertain(self) -> bool:
        """Whether any detector's response is uncertain among generators."""
        return any(setup.uncertainty for setup in self.setups)

    def with_known_response(self) -> "Experiment":
        """Make a copy that takes its response to be known exactly, as arXiv:2405.15867 does.

        This removes what a response brought with it: its own uncertainties, that of the spectrum, and the near
        detector. Whatever another method added stays.

        >>> import nuosc_dnn as nd
        >>> sharper = nd.load_experiment("dune").with_response(nd.response("gaussian", resolution=0.1))
        >>> sharper.with_known_response().is_uncertain
        False
        """
        known = self.with_swaps(lambda swap: replace(swap, is_known=swap.response.is_uncertain))
        return known.with_setups(lambda setup: replace(setup, stand_in=None))

    def __add__(self, other: "Experiment") -> "Experiment":
        return combine([self, other])


def combine(experiments: Sequence[Experiment], shared: bool | Sequence[str] = False) -> Experiment:
    """One experiment with the detectors of several, at the truth and the priors that they have in common.

    Args:
        experiments: The experiments to fit together.
        shared: By default their systematics stay apart, as in GLoBES. With True, those of the same name are one
            parameter. Patterns make that so for some of them.

    >>> import nuosc_dnn as nd
    >>> dune = nd.load_experiment("dune")
    >>> len(nd.combine([dune, dune.scaled(0.5)], shared=True).datasets)
    2
    """
    first, *others = experiments
    for other in others:
        if (other.truth, other.priors, other.constraints) != (first.truth, first.priors, first.constraints):
            raise InputError(
                f"{first.name} and {other.name} differ in their truth or priors. Set those after combining"
            )
    each_own = [{name for setup in each.setups for name in setup.systematic_names} for each in experiments]
    repeated = {name for own in each_own for name in own if sum(name in other for other in each_own) > 1}
    if shared is True and others and not repeated:
        raise InputError("systematics are to be shared, but the experiments have none of the same name")
    patterns = [] if isinstance(shared, bool) else [shared] if isinstance(shared, str) else shared
    check_patterns("systematic in common", patterns, repeated)
    separate = {name for name in repeated if shared is not True and not is_picked(name, patterns)}
    setups: list[Setup] = []
    for number, experiment in enumerate(experiments, start=1):
        names = {name: f"{name}_{number}" for name in separate}
        for setup in experiment.setups:
            suffix = setup.suffix + ("" if shared is True else f"_{number}")
            setups.append(replace(setup.renamed(len(setups) + 1, names), suffix=suffix) if others else setup)
    settings = {"combines": [each.provenance.settings for each in experiments], "shared": sorted(repeated - separate)}
    return replace(
        first,
        name=" + ".join(each.name for each in experiments),
        setups=tuple(setups),
        exposure=None if others else first.exposure,
        chi_functions={name: function for each in experiments for name, function in each.chi_functions.items()},
        remarks=tuple(note for each in experiments for note in each.remarks),
        provenance=first.provenance.including(*(each.provenance for each in experiments), **settings),
    )
