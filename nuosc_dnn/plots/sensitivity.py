"""Plots of scans. Each takes one result, or several by name."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.oscillation.parameters import described, display_factor, label
from nuosc_dnn.plots.style import BASELINE, axes_or_new, by_name, legend, line_style, styled
from nuosc_dnn.sensitivity.exposure import ExposureScan
from nuosc_dnn.sensitivity.figures import Exclusion, figure
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES
from nuosc_dnn.sensitivity.precision import Precision
from nuosc_dnn.sensitivity.profiles import CONTOUR_LEVELS, Contour, Profile
from nuosc_dnn.sensitivity.significance import Significance
from nuosc_dnn.sensitivity.toys import FeldmanCousins, PseudoExperiments


def parameter_axis(ax: Axes, name: str, prefix: str = "") -> None:
    ax.set_xlabel(prefix + label(name))
    ax.margins(x=0)
    if described(name).period and np.ptp(ax.get_xlim()) > 350:
        ax.set_xticks(np.arange(-180, 181, 45))


def _scale(values: Array) -> str:
    """Logarithmic for values that span powers of ten in equal ratios."""
    rising = np.sort(values)
    is_wide = len(rising) > 2 and 0 < 30 * rising[0] < rising[-1]
    return "log" if is_wide and np.median(rising) < 0.2 * rising[-1] else "linear"


def _thresholds(ax: Axes, levels: tuple[float, ...]) -> None:
    ax.set_ylim(bottom=0)
    for level in levels:
        if level < ax.get_ylim()[1]:
            ax.axhline(level, color=BASELINE, linewidth=0.6, linestyle=":")


@styled
def significance(results: Significance | Mapping[str, Significance], ax: Axes | None = None) -> Axes:
    """√Δχ² against the true value, for CP violation, the ordering, the octant or non-maximal θ23."""
    ax = axes_or_new(ax)
    for name, result in by_name(results).items():
        ax.plot(display_factor(result.parameter) * result.true_values, result.significance, **line_style(name))
    parameter_axis(ax, result.parameter, "true ")
    ax.set_ylabel(f"{HYPOTHESES[result.hypothesis].title}: √Δχ² [σ]")
    _thresholds(ax, (3, 5))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@styled
def profile(results: Profile | Mapping[str, Profile], ax: Axes | None = None) -> Axes:
    """Δχ² against one parameter."""
    ax = axes_or_new(ax)
    for name, result in by_name(results).items():
        order = np.argsort(result.values)
        ax.plot(display_factor(result.parameter) * result.values[order], result.chi2[order], **line_style(name))
    ax.set_xscale(_scale(result.values))
    parameter_axis(ax, result.parameter)
    ax.set_ylabel("Δχ²")
    _thresholds(ax, (1, 9))
    legend(ax)
    return ax


@styled
def contour(results: Contour | Mapping[str, Contour], ax: Axes | None = None) -> Axes:
    """The 68.3%, 90% and 99.73% regions of two parameters."""
    ax, dashes = axes_or_new(ax), ("-", "--", ":")
    for name, result in by_name(results).items():
        (key,) = ax.plot([], [], **line_style(name, linestyle="-"))
        x, y = display_factor(result.x) * result.x_values, display_factor(result.y) * result.y_values
        # √Δχ² is nearly straight between grid points, which makes for smooth lines.
        levels = np.sqrt(list(CONTOUR_LEVELS.values()))
        ax.contour(x, y, result.significance.T, levels, colors=[key.get_color()], linestyles=dashes, linewidths=1.5)
    for name, dash in zip(CONTOUR_LEVELS, dashes, strict=True):
        ax.plot([], [], color=BASELINE, linestyle=dash, linewidth=1.5, label=name)
    ax.set(xscale=_scale(result.x_values), yscale=_scale(result.y_values))
    parameter_axis(ax, result.x)
    ax.set_ylabel(label(result.y))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@styled
def precision(results: Precision | Mapping[str, Precision], ax: Axes | None = None) -> Axes:
    """Each Δχ² = 1 interval, in units of the first result's half-width."""
    ax, named = axes_or_new(ax), by_name(results)
    first = next(iter(named.values())).intervals
    for number, (name, result) in enumerate(named.items()):
        ends = np.array([(result.intervals[key].minus, result.intervals[key].plus) for key in first])
        ends /= [[each.half_width] for each in first.values()]
        rows = np.arange(len(first)) + 0.6 * ((number + 0.5) / len(named) - 0.5)
        ax.errorbar(0 * rows, rows, xerr=ends.T, capsize=4, **line_style(name, linestyle="none"))
    ax.set_yticks(
        range(len(first)),
        [f"{label(key)}\n±{display_factor(key) * each.half_width:.3g}" for key, each in first.items()],
    )
    ax.set(xlabel="distance from the truth, in half-widths", ylim=(len(first) - 0.5, -0.5))
    ax.axvline(0, color=BASELINE, linewidth=0.6)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@styled
def against_exposure(
    results: ExposureScan | Mapping[str, ExposureScan], name: str | None = None, ax: Axes | None = None
) -> Axes:
    """One figure, by default the first, against the years of a run plan or the exposure."""
    ax, named = axes_or_new(ax), by_name(results)
    merit = figure(name or next(iter(next(iter(named.values())).values)))
    units = " or ".join(dict.fromkeys(each.exposure_unit for each in named.values()))
    candidates = {"years": "years", "exposure": f"exposure [{units}]", "exposure_scale": "exposure / nominal"}
    axis = next(key for key in candidates if all(getattr(each, key) is not None for each in named.values()))
    for key, result in named.items():
        ax.plot(getattr(result, axis), merit.displayed(result.values[merit.name]), **line_style(key))
    ax.set(xlabel=candidates[axis], ylabel=merit.title, xlim=(0, None))
    _thresholds(ax, (3, 5) if isinstance(merit, Exclusion) else ())
    legend(ax)
    return ax


@styled
def pseudo_experiments(result: PseudoExperiments, name: str = "delta_cp", ax: Axes | None = None) -> Axes:
    """The distribution of one parameter's best fit."""
    ax = axes_or_new(ax)
    ax.hist(display_factor(name) * result.best_fit[name], bins=36, label="best fits")
    ax.axvline(display_factor(name) * result.provenance.settings["truth"][name], color=BASELINE, label="truth")
    parameter_axis(ax, name, "fitted ")
    ax.set_ylabel("pseudo-experiments")
    legend(ax)
    return ax


@styled
def feldman_cousins(result: FeldmanCousins, ax: Axes | None = None) -> Axes:
    """The critical values against the true value, with Wilks's as dotted lines."""
    ax = axes_or_new(ax)
    for level, values, errors, wilks in zip(
        result.levels, result.critical.T, result.critical_error.T, result.wilks, strict=True
    ):
        bars = ax.errorbar(
            display_factor(result.parameter) * result.true_values, values, errors, marker="o", label=f"{level:.1%}"
        )
        ax.axhline(wilks, color=bars.lines[0].get_color(), linewidth=1, linestyle=":")
    parameter_axis(ax, result.parameter, "true ")
    ax.set(ylabel="critical Δχ² (dotted: Wilks)", ylim=(0, None))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax
