"""Plots of gains against a cut, or against a setting of the detector."""

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.plots.labels import conditions, figure_name, footnote, gain_label, response_name
from nuosc_dnn.plots.style import BASELINE, COLOURS, axes_or_new, legend, styled, text
from nuosc_dnn.sensitivity.gain_scans import CutScan, DetectorScan

_STYLES = (("-", "o"), ("--", "s"), ("-.", "^"), (":", "D"))


@styled
def against_cut(result: CutScan, constant: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the gains against the value of a cut, with their errors as bands.

    They come from the half of the events that did not choose the best cut.

    Args:
        result: A result of ``scan_cut``.
        constant: The one along the axis, by default the first. The others are at their best values.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> scan = nd.scan_cut("fit.yaml", values={"nue_cut": [0.8, 0.9]})  # doctest: +SKIP
        >>> ax = nd.plots.against_cut(scan)  # doctest: +SKIP
    """
    ax, constant = axes_or_new(ax), constant or next(iter(result.best))
    if constant not in result.best:
        raise unknown_name("constant", constant, result.best)
    best = result.best[constant]
    places = [place for place, point in enumerate(result.points) if point | {constant: best} == result.best]
    values = [result.points[place][constant] for place in places]
    for number, (name, own) in enumerate(result.gains.items()):
        colour, label = COLOURS[number % len(COLOURS)], figure_name(name)
        gains, errors = 100 * np.array([(own[place].gain, own[place].gain_error) for place in places], float).T
        ax.plot(values, gains, color=colour, linestyle="-", marker="o", markersize=4, label=label)
        ax.fill_between(values, gains - errors, gains + errors, color=colour, alpha=0.15, linewidth=0)
    chosen_on = next(iter(result.choosing_gains.values()))
    gains = 100 * np.array([chosen_on[place].gain for place in places], float)
    ax.plot(values, gains, color=COLOURS[0], linestyle="--", linewidth=1, label="On the half of the events that chose")
    ax.axvline(best, color=BASELINE, linestyle=":", linewidth=1, label=f"Best choice, {best:g}")
    ax.axhline(0, color=BASELINE, linestyle="-", linewidth=0.8)
    ax.set(xlabel=text(constant), ylabel=gain_label(result.baseline_name, result.provenance))
    footnote(ax, conditions([result.provenance]))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


@styled
def against_detector(result: DetectorScan, ax: Axes | None = None) -> Axes:
    """Draw the gains against a setting of the detector, with their errors as bands.

    Each figure of merit has a colour, and each response a kind of line.

    Args:
        result: A result of ``scan_detector``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> scan = nd.scan_detector("proton.threshold", [0.03, 0.3], figures=["cp_violation"])
        >>> ax = nd.plots.against_detector(scan)
    """
    ax = axes_or_new(ax)
    factor, label = result.display
    for place, name in enumerate(result.baseline):
        colour, is_drawn = COLOURS[place % len(COLOURS)], False
        for number, own in enumerate(result.gains.values()):
            gains, errors = (
                100 * np.array([getattr(each, key) for each in own[name]], float) for key in ("gain", "gain_error")
            )
            line, marker = _STYLES[number % len(_STYLES)]
            ax.plot(factor * result.values, gains, color=colour, linestyle=line, marker=marker, markersize=4)
            ax.fill_between(
                factor * result.values, gains - errors, gains + errors, color=colour, alpha=0.15, linewidth=0
            )
            is_drawn |= bool(np.isfinite(gains).any())
        if is_drawn:
            ax.plot([], color=colour, linestyle="-", label=figure_name(name))
    for number, name in enumerate(result.gains):
        line, marker = _STYLES[number % len(_STYLES)]
        ax.plot(
            [],
            color=BASELINE,
            linestyle=line,
            marker=marker,
            markersize=4,
            label=text(response_name(name, result.provenance)) + (" (fixed)" if name in result.fixed else ""),
        )
    if result.values[0] <= result.nominal <= result.values[-1]:
        ax.axvline(factor * result.nominal, color=BASELINE, linestyle=":", linewidth=1, label="Nominal detector")
    ax.axhline(0, color=BASELINE, linestyle="-", linewidth=0.8)
    ax.set(xlabel=label[0].upper() + label[1:], ylabel=gain_label(result.baseline_name, result.provenance))
    footnote(ax, conditions([result.provenance], varied="detector"))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax
