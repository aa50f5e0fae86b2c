"""Resolution and bias against energy, and distributions of the reconstructed energy."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.experiment.resolutions import Resolutions, resolutions
from nuosc_dnn.plots.looks import logarithmic, looks
from nuosc_dnn.plots.style import COLOURS, axes_or_new, styled, text
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.evaluation import Evaluation

_AXES = {
    "resolution": (r"Resolution $\sigma(E_\nu)/E_\nu$ [%]", 100),
    "half_width_68": (r"68% half-width of $E_\mathrm{reco}/E_\nu$ [%]", 100),
    "bias": (r"Bias $\langle E_\mathrm{reco}/E_\nu\rangle - 1$ [%]", 100),
    "angle_68": ("68% angle to true direction [°]", np.degrees(1)),
}
_MARKERS = "osD^vP*"


@styled
def resolution(
    result: Resolutions | Evaluation, quantity: str = "resolution", ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Draw how well estimators do against the true energy. Names that are alike up to a comma share a colour.

    Args:
        result: A result of ``evaluate`` or of ``resolutions``.
        quantity: ``resolution``, ``half_width_68``, ``bias`` or ``angle_68``.
        ax: The axes to draw in. By default, a new figure is made.
        legend: Whether to add a legend.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> found = nd.evaluate(None, "calorimetric")
        >>> ax = nd.plots.resolution(found, "bias")
    """
    if quantity not in _AXES:
        raise unknown_name("quantity", quantity, _AXES)
    if isinstance(result, Evaluation):
        result = resolutions({result.estimator: result})
    if not (curves := result.curves(quantity)):
        raise InputError(f"no evaluation has {quantity}. It takes atmospheric events, and an estimate of the direction")
    ax, (label, scale) = axes_or_new(ax), _AXES[quantity]
    chosen = looks(result.evaluations, result.matrices)
    markers = dict(zip(COLOURS, _MARKERS, strict=True))
    centres = (result.bins[1:] + result.bins[:-1]) / 2
    for number, (name, (values, errors)) in enumerate(curves.items()):
        colour = chosen[name]["color"]
        # Earlier curves lie on top, with smaller markers, so that both of two equal curves can be seen.
        marks: dict[str, Any] = {"marker": markers.get(colour), "markersize": 3.5 if colour == COLOURS[0] else 5}
        ax.plot(centres, scale * values, label=text(name), zorder=3 - number / len(curves), **marks, **chosen[name])
        if errors is not None:
            ax.vlines(centres, scale * (values - errors), scale * (values + errors), colour, linewidth=1)
    ax.set(xscale="log", xlabel="True neutrino energy [GeV]", ylabel=label)
    logarithmic(ax.xaxis)
    if quantity == "bias":
        ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    elif quantity == "angle_68":
        ax.set_yscale("log")
        logarithmic(ax.yaxis)
    else:
        ax.set_ylim(bottom=0)
    if legend:
        ax.legend(handlelength=3)
    return ax


@styled
def energy_distribution(result: Distributions, index: int = 0, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw the reconstructed energies of the events in one range of true energy.

    Args:
        result: A result of ``energy_distributions``. The histogram of its first estimator is filled.
        index: Which of its ranges of true energy to draw.
        ax: The axes to draw in. By default, a new figure is made.
        legend: Whether to add a legend.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> found = nd.energy_distributions(None, {"Calorimetry": "calorimetric"})
        >>> ax = nd.plots.energy_distribution(found)
    """
    ax, (low, high) = axes_or_new(ax), result.ranges[index]
    for number, ((name, found), colour) in enumerate(zip(result.estimators.items(), cycle(COLOURS))):
        look: dict[str, Any] = {"linewidth": 1.8} if number else {"fill": True, "alpha": 0.55}
        ax.stairs(np.nan_to_num(found[index].density), found[index].edges, color=colour, label=text(name), **look)
    ax.axvspan(low, high, color="0.8", zorder=0, linewidth=0, label="True energy")
    ax.set(xlabel="Reconstructed energy [GeV]", ylabel="Share of events per GeV", xlim=found[index].edges[[0, -1]])
    ax.set_title(f"{low:g}–{high:g} GeV: {found[index].events:,} events")
    if legend:
        ax.legend()
    return ax
