"""The figures on oscillations: 5 and 6, and the mass ordering."""

from collections.abc import Sequence

from nuosc_dnn.experiment.event_spectra import EventSpectra, event_spectra
from nuosc_dnn.experiment.exposure import known_exposure
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves
from nuosc_dnn.workflows.paper.curves import EXPOSURES, Case, exposure_curves
from nuosc_dnn.workflows.paper.inputs import Inputs, Plan

DISCOVERY: list[Case] = [
    ("cp_violation", {"delta_cp": "-90deg"}),
    ("cp_violation", {"delta_cp": "-45deg"}),
    ("non_maximal", {"theta23": "40deg"}),
    ("non_maximal", {"theta23": "50deg"}),
]
PRECISION: list[Case] = ["dm31", "theta23", "delta_cp", "theta13"]
ORDERING: list[Case] = [("mass_ordering", {"delta_cp": "-90deg"}), ("mass_ordering", {"delta_cp": "90deg"})]

_FEW_EXPOSURES = (50, 150, 336, 624, 1000)
_GAIN = (
    "If the baseline needs s times the exposure to reach the same figure, the gain is s − 1. Its error comes from the "
    "finite number of events. The detector is the paper's idealised one, "
    "so a network earns only what it adds to calorimetry."
)


def _caption(inputs: Inputs) -> str:
    first, *others = inputs.experiments
    return (
        f"The network of Fig. 3a and calorimetry, without neutrons, on {inputs.samples.test()}. "
        f"Their responses go into {first}, which keeps its selected events at each true energy. "
        "The Gaussian is the paper's approximation: it has the network's standard deviation, and no bias or tails."
    ) + "".join(f" {name} is its whole definition, with its own flux and efficiencies." for name in others)


def spectrum(inputs: Inputs) -> Plan:
    def measure() -> EventSpectra:
        first = next(iter(inputs.experiments.values()))
        exposure = known_exposure(first)
        own = {name: each.scaled(exposure / known_exposure(each)) for name, each in inputs.experiments.items()}
        return event_spectra(
            own | {name: first.with_response(each).with_known_response() for name, each in inputs.responses.items()}
        )

    return Plan(measure, _caption(inputs))


def against_exposure(cases: Sequence[Case], inputs: Inputs) -> Plan:
    def measure() -> ExposureCurves:
        exposures = _FEW_EXPOSURES if inputs.quick else EXPOSURES
        return exposure_curves(inputs.experiments, inputs.responses, cases, exposures, seed=inputs.seed)

    return Plan(measure, f"As in Fig. 5a. {_GAIN}")
