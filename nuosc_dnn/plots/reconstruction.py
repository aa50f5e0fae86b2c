"""Plots about estimators: their resolution and bias, their distributions, their training, and what they learn from."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.experiment.resolutions import Resolutions, resolutions
from nuosc_dnn.plots.labels import conditions, detector_words, estimator_name, footnote, notation
from nuosc_dnn.plots.style import COLOURS, axes_or_new, lines_by_family, logarithmic, styled
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.evaluation import Evaluation

_AXES = {
    "resolution": (r"Resolution $\sigma(E_\nu)/E_\nu$ [%]", 100),
    "half_width_68": (r"68% half-width of $E_\mathrm{reco}/E_\nu$ [%]", 100),
    "bias": (r"Bias $\langle E_\mathrm{reco}/E_\nu\rangle - 1$ [%]", 100),
    "angle_68": ("68% angle to true direction [°]", np.degrees(1)),
}
_MARKERS = "osD^vP*"


def resolution_conditions(result: Resolutions) -> str:
    """The kind of events and the simulated detector."""
    evaluations = result.evaluations.values()
    kinds = sorted({"atmospheric" if each.atmospheric else "beam" for each in evaluations})
    detector = detector_words(each.detector.model_dump() for each in evaluations)
    return f"{' and '.join(kinds).capitalize()} neutrinos, {detector}"


@styled
def resolution(
    result: Resolutions | Evaluation, quantity: str = "resolution", ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Draw how well estimators do against the true energy. Names that are alike up to a comma share a colour.

    Args:
        result: A result of ``evaluate`` or of ``resolutions``.
        quantity: ``resolution``, ``half_width_68``, ``bias`` or ``angle_68``.
        ax: The axes to draw in. By default, a new figure is made.
        legend: Whether to add a legend, and the footnote that names the detector.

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
        result = resolutions({estimator_name(result.estimator): result})
    if not (curves := result.curves(quantity)):
        raise InputError(f"no evaluation has {quantity}. It takes atmospheric events, and an estimate of the direction")
    ax, (label, scale) = axes_or_new(ax), _AXES[quantity]
    chosen = lines_by_family(result.evaluations, result.matrices)
    markers = dict(zip(COLOURS, _MARKERS, strict=True))
    centres = (result.bins[1:] + result.bins[:-1]) / 2
    for number, (name, (values, errors)) in enumerate(curves.items()):
        colour = chosen[name]["color"]
        # Earlier curves lie on top, with smaller markers, so that both of two equal curves can be seen.
        marks: dict[str, Any] = {"marker": markers.get(colour), "markersize": 3.5 if colour == COLOURS[0] else 5}
        ax.plot(centres, scale * values, label=notation(name), zorder=3 - number / len(curves), **marks, **chosen[name])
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
        footnote(ax, resolution_conditions(result))
    return ax


@styled
def energy_distribution(result: Distributions, index: int = 0, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw the reconstructed energies of the events in one range of true energy.

    Args:
        result: A result of ``energy_distributions``. The histogram of its first estimator is filled.
        index: Which of its ranges of true energy to draw.
        ax: The axes to draw in. By default, a new figure is made.
        legend: Whether to add a legend, and the footnote that names the detector.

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
        ax.stairs(np.nan_to_num(found[index].density), found[index].edges, color=colour, label=notation(name), **look)
    ax.axvspan(low, high, color="0.8", zorder=0, linewidth=0, label="True energy")
    ax.set(xlabel="Reconstructed energy [GeV]", ylabel="Share of events per GeV", xlim=found[index].edges[[0, -1]])
    ax.set_title(f"{low:g}–{high:g} GeV: {found[index].events:,} events")
    if legend:
        ax.legend()
        footnote(ax, conditions([result.provenance]))
    return ax


@styled
def loss(card: ModelCard, ax: Axes | None = None) -> Axes:
    """Draw a network's loss on the training and the validation events against the epoch.

    Args:
        card: The ``card`` of a model, or an entry of ``losses(…).networks``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> ax = nd.plots.loss(nd.load_model("paper").card)
    """
    ax, epochs = axes_or_new(ax), np.arange(1, len(card.training_loss) + 1)
    ax.plot(epochs, card.training_loss, marker="o", markersize=4, label="Training")
    ax.plot(epochs, card.validation_loss, marker="s", markersize=4, linestyle="--", label="Validation")
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    footnote(ax, detector_words([card.detector.model_dump()]).capitalize())
    return ax


def _symbol(name: str) -> str:
    head, index = (r"\cos\theta", name.removeprefix("cos θ")) if name.startswith("cos") else (name[0], name[1:])
    return "$" + head + "_{" + index.replace("ℓ", r"\ell ").replace("ν", r"\nu") + "}$"


@styled
def correlations(result: Correlations, ax: Axes | None = None) -> Axes:
    """Draw the correlations between the kinematic quantities of events as a coloured table.

    Args:
        result: A result of ``correlations``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> ax = nd.plots.correlations(nd.correlations())
    """
    ax, symbols = axes_or_new(ax), list(map(_symbol, result.quantities))
    cells = ax.pcolormesh(result.coefficients, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(result.coefficients):
        number = "–" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
        colour = "white" if abs(value) > 0.6 else "black"
        ax.text(column + 0.5, row + 0.5, number, ha="center", va="center", size=8, color=colour, in_layout=False)
    ticks = np.arange(len(symbols)) + 0.5
    ax.set_xticks(ticks, symbols, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, symbols)
    ax.tick_params(length=0)
    ax.invert_yaxis()
    ax.figure.colorbar(cells, ax=ax, label="Pearson correlation")
    ax.set_xlabel(" ", size=1)  # The footnote hangs below this label.
    footnote(ax, f"True kinematics of {result.events:,} events with a proton and a neutron")
    return ax
