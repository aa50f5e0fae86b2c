"""For each figure, a sentence or two on what its result shows, to set beside what the paper claims."""

from collections.abc import Collection, Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.experiment.event_spectra import EventSpectra
from nuosc_dnn.experiment.resolutions import Resolutions, number
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.history import Losses
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves, gain_text, over_calorimetry
from nuosc_dnn.workflows.paper.inputs import CALORIMETRY, GAUSSIAN

_PEAK = 2.5  # GeV, of DUNE's flux


def _at_peak(result: Resolutions, quantity: str, names: Collection[str] | None = None) -> str:
    """A sentence that gives one quantity of each curve in the bin where DUNE's flux peaks."""
    index = int(np.searchsorted(result.bins, _PEAK)) - 1
    scale, unit = (np.degrees(1), "°") if quantity == "angle_68" else (100, "%")
    name = "68% angle" if quantity == "angle_68" else quantity
    cells = [
        f"{number(scale * values[index], None if errors is None else scale * errors[index])}{unit} ({key})"
        for key, (values, errors) in result.curves(quantity).items()
        if (names is None or key in names) and np.isfinite(values[index])
    ]
    place = "{:g}–{:g} GeV".format(*result.bins[index : index + 2])
    return f"At {place}, the {name} is {', '.join(cells)}." if cells else f"There are too few events at {place}."


def _without_neutrons(result: Resolutions) -> list[str]:
    return [name for name, each in result.evaluations.items() if each.detector.neutrons == "none"]


def _span(values: Sequence[float] | Array) -> str:
    """The range of some fractions, as text in per cent."""
    known = np.array(values)[np.isfinite(values)]
    return " to ".join(number(100 * each(known)) for each in (np.min, np.max)) + "%" if known.size else "unknown"


def kinematics(result: Correlations) -> str:
    names, neutron = result.quantities, result.quantities.index("Kn")
    seen = [index for index, name in enumerate(names) if "n" not in name and name != "Eν"]
    row = np.nan_to_num(result.coefficients[neutron])
    strongest = max(seen, key=lambda index: abs(row[index]))
    return (
        f"The neutrons' energy correlates with Eν by {row[0]:.3f} and, among what can be seen, most with "
        f"{names[strongest]}, by {row[strongest]:.3f} ± {result.errors[neutron, strongest]:.3f}."
    ).replace("-", "−")


def training(result: Losses) -> str:
    return " ".join(
        f"{name}: the loss ends at {card.training_loss[-1]:#.3g} in training and {card.validation_loss[-1]:#.3g} in "
        "validation."
        for name, card in result.networks.items()
    )


def resolution(result: Resolutions) -> str:
    return _at_peak(result, "resolution")


def atmospheric(result: Resolutions) -> str:
    blind = _without_neutrons(result)
    return f"{_at_peak(result, 'resolution', blind)} {_at_peak(result, 'angle_68', blind)}"


def distributions(result: Distributions) -> str:
    return " ".join(
        f"{name}: the bias is {_span([each.bias[0] for each in found])}, and "
        f"{_span([each.low_tail[0] for each in found])} of events lie below 80% of their energy."
        for name, found in result.estimators.items()
    )


def spectrum(result: EventSpectra) -> str:
    cells = ", ".join(f"{each.dip:,.0f} ({name})" for name, each in result.spectra.items())
    return f"In the oscillation's dip, the signal per GeV falls to {cells}."


def gains(result: ExposureCurves) -> str:
    cells = [
        f"{panel.title}: {gain_text(gain.gain, gain.gain_error)} ({over_calorimetry(gain)})"
        for panel in result.panels
        for gain in [panel.gains[GAUSSIAN]]
    ]
    return (
        f"The network as a Gaussian gains over {result.baseline} (and over {CALORIMETRY.lower()}): {'; '.join(cells)}."
    )


def other_generator(result: Resolutions) -> str:
    blind = _without_neutrons(result)
    return f"{_at_peak(result, 'bias', blind)} {_at_peak(result, 'resolution', blind)}"
