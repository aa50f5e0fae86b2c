"""The plot of gains against a setting of the detector."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.plots.labels import conditions, figure_name, footnote, response_name
from nuosc_dnn.plots.style import BASELINE, COLOURS, axes_or_new, legend, styled, text

if TYPE_CHECKING:
    from nuosc_dnn.workflows.detector_scan import DetectorScan

_STYLES = (("-", "o"), ("--", "s"), ("-.", "^"), (":", "D"))


@styled
def against_detector(result: "DetectorScan", ax: Axes | None = None) -> Axes:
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
            label=text(response_name(name, result.provenance)) + " (fixed)" * (name in result.fixed),
        )
    if result.values[0] <= result.nominal <= result.values[-1]:
        ax.axvline(factor * result.nominal, color=BASELINE, linestyle=":", linewidth=1, label="nominal detector")
    ax.axhline(0, color=BASELINE, linestyle="-", linewidth=0.8)
    ax.set(xlabel=label, ylabel="exposure gain [%]")
    footnote(ax, conditions([result.provenance], varied="detector"))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax
