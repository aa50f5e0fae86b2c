"""An experiment: detectors as AEDL describes them, with the truth, the priors, and what AEDL cannot say."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from globes_bridge.model import Detector, Term
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.oscillation.parameters import NAMES, Parameters, Settings, parse_value

if TYPE_CHECKING:
    from nuosc_dnn.experiment.custom_chi import ChiInput
    from nuosc_dnn.experiment.systematics import Systematic
    from nuosc_dnn.response.model import Response

RuleKey = tuple[int, str]  # the detector's index and the rule's name

# Gaussian widths around the truth, as in the DUNE TDR. The density's is relative.
DEFAULT_PRIORS = {"theta12": 0.0135769, "theta13": 0.00225, "dm21": 2.0692e-6, "density_scale": 0.02}


@dataclass(frozen=True, eq=False)
class Effect(Term):
    """A term times a factor for each reconstructed bin. The factors and the channel's matrix may have either sign."""

    shape: Array | float = 1.0


@dataclass(frozen=True, eq=False)
class Variation:
    """A nuisance parameter a, with a Gaussian prior of width ``error``, that adds a × Σ effects to rules."""

    name: str
    error: float
    effects: Mapping[RuleKey, tuple[Effect, ...]]
    is_class_migration: bool = False
    recipe: "Systematic | None" = None  # by which it is made again for another response


@dataclass(frozen=True, eq=False)
class Origin:
    """How a response came into an experiment, so that a fluctuated one can come in the same way."""

    experiment: "Experiment"
    response: "Response"
    channels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Make one with ``load_experiment``. Methods return changed copies, and ``a + b`` is fitted together."""

    name: str
    detectors: tuple[Detector, ...]
    truth: Parameters = field(default_factory=Parameters)
    priors: Mapping[str, float] = field(default_factory=DEFAULT_PRIORS.copy)
    exposure: float | None = None  # kt·MW·yr, where known
    variations: tuple[Variation, ...] = ()
    # A class cut from a rule shares the nuisance parameters of that rule's own χ² function.
    parent_rules: Mapping[RuleKey, str] = field(default_factory=dict)
    chi_functions: Mapping[str, Callable[["ChiInput"], float]] = field(default_factory=dict)
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)

    def __repr__(self) -> str:
        rules = ", ".join(rule.name for detector in self.detectors for rule in detector.rules)
        return f"<Experiment {self.name}: {rules}>"

    @property
    def has_data(self) -> bool:
        return any(rule.data is not None for detector in self.detectors for rule in detector.rules)

    def noting(self, *notes: str, **settings: Any) -> "Experiment":
        """With more notes for the user, and more settings for the provenance."""
        all_notes = tuple(dict.fromkeys((*self.notes, *notes)))
        return replace(self, notes=all_notes, provenance=self.provenance.including(**settings))

    def record(self, **settings: Any) -> Provenance:
        """The provenance of a result that is computed from this experiment."""
        systematics = [each.recipe.model_dump() for each in self.variations if each.recipe]
        own = {"experiment": self.name, "truth": asdict(self.truth), "priors": dict(self.priors)}
        return self.provenance.including(**own, systematics=systematics, **settings)

    def with_truth(self, truth: Settings | Parameters | None = None, **values: float | str) -> "Experiment":
        """For example ``with_truth(theta23="40deg")`` or ``with_truth(preset="nufit-6.0")``."""
        return replace(self, truth=self.truth.updated(truth or {}).updated(values))

    def with_priors(self, **widths: float | str | None) -> "Experiment":
        """Set the widths of Gaussian priors around the truth. None removes a prior, and 0 fixes the parameter."""
        priors = dict(self.priors)
        for name, width in widths.items():
            if name not in (known := [*NAMES, "density_scale"]):
                raise unknown_name("prior", name, known)
            priors[name] = math.inf if width is None else parse_value(name, width)
            if priors[name] < 0:
                raise InputError(f"the prior on {name} has a negative width, {width}")
        return replace(self, priors={name: width for name, width in priors.items() if width < math.inf})

    def with_chi_function(self, name: str, function: Callable[["ChiInput"], float]) -> "Experiment":
        """Supply a χ² that the definition names and that its author's program registered with GLoBES."""
        return replace(self, chi_functions={**self.chi_functions, name: function})

    def with_data(self, data: "Mapping[str, ArrayLike] | Experiment | None") -> "Experiment":
        """Counts to fit: for each rule by name, or the expectation of another model. None returns to Asimov data."""
        from nuosc_dnn.experiment.data import with_data

        return with_data(self, data)

    def without_class_systematics(self) -> "Experiment":
        return replace(self, variations=tuple(each for each in self.variations if not each.is_class_migration))

    def scaled(self, factor: float, *, antineutrino_fraction: float | None = None) -> "Experiment":
        """``factor`` times the exposure; optionally with that fraction of the time in antineutrino mode."""
        from nuosc_dnn.experiment.exposure import scaled

        return scaled(self, factor, antineutrino_fraction)

    def with_systematic(
        self, kind: str, error: float, *, rules: Sequence[str] = (), channels: Sequence[str] = (), name: str = ""
    ) -> "Experiment":
        """Add an ``energy_scale``, ``resolution``, ``tilt`` or ``normalisation`` uncertainty.

        ``rules`` and ``channels`` are patterns such as ``nue*``; without them it applies to all.
        """
        from nuosc_dnn.experiment.systematics import Systematic, with_systematic

        return with_systematic(
            self, Systematic.checked(kind=kind, error=error, rules=rules, channels=channels, name=name)
        )

    def with_response(self, response: "Response", *, channels: Sequence[str] = ()) -> "Experiment":
        """Swap in another energy reconstruction, keeping the selected events at each true energy.

        By default this covers the charged-current signal and the beam's own νe; ``channels`` names more.
        """
        from nuosc_dnn.experiment.swap import with_response

        return with_response(self, response, channels)

    def __add__(self, other: "Experiment") -> "Experiment":
        from nuosc_dnn.experiment.combination import combine

        return combine([self, other])
