"""Plots of scans. Each takes one result, or several by name."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.oscillation.parameters import described, display_factor, label
from nuosc_dnn.plots.labels import conditions, footnote, notation
from nuosc_dnn.plots.style import BASELINE, axes_or_new, by_name, distinct_lines, legend, line_style, styled
from nuosc_dnn.sensitivity.exposure import ExposureScan
from nuosc_dnn.sensitivity.figures import Exclusion, figure
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES
from nuosc_dnn.sensitivity.precision import Precision
from nuosc_dnn.sensitivity.profiles import CONTOUR_LEVELS, Contour, Profile
from nuosc_dnn.sensitivity.significance import Significance
from nuosc_dnn.sensitivity.toys import FeldmanCousins, PseudoExperiments

_EVIDENCE_AND_DISCOVERY = {3.0: "3σ", 5.0: "5σ"}


def parameter_axis(ax: Axes, name: str, prefix: str = "") -> None:
    """Label the x axis with a parameter. A phase that goes all the way round gets a tick every 45°."""
    ax.set_xlabel(prefix + notation(label(name)))
    ax.margins(x=0)
    if described(name).period and np.ptp(ax.get_xlim()) > 350:
        ax.xaxis.set_major_locator(MultipleLocator(45))


def _scale(values: Array) -> str:
    """Logarithmic for values that span powers of ten in equal ratios."""
    rising = np.sort(values)
    is_wide = len(rising) > 2 and 0 < 30 * rising[0] < rising[-1]
    return "log" if is_wide and np.median(rising) < 0.2 * rising[-1] else "linear"


def _thresholds(ax: Axes, levels: Mapping[float, str]) -> None:
    """Dotted lines, named on the right. One that would crowd the x axis is left out."""
    top = ax.set_ylim(bottom=0)[1]
    shown = {level: name for level, name in levels.items() if 0.03 * top < level < top}
    for level in shown:
        ax.axhline(level, color=BASELINE, linewidth=0.6, linestyle=":")
    if shown:
        ax.tick_params(right=False)
        ax.secondary_yaxis("right").set_yticks(list(shown), shown.values(), size=10, color=BASELINE)


@styled
def significance(results: Significance | Mapping[str, Significance], ax: Axes | None = None) -> Axes:
    """Draw a significance, √Δχ², against the true value of a parameter.

    Args:
        results: A result of ``cp_violation``, ``mass_ordering``, ``octant`` or ``non_maximal``, or several in a
            dictionary whose keys go into the legend.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.significance({"DUNE": nd.cp_violation(dune, points=9)})
    """
    ax = axes_or_new(ax)
    for result, look in zip(by_name(results).values(), distinct_lines(by_name(results)), strict=True):
        ax.plot(display_factor(result.parameter) * result.true_values, result.significance, **look)
    parameter_axis(ax, result.parameter, "True ")
    ax.set_ylabel(notation(f"{HYPOTHESES[result.hypothesis].title}: √Δχ² [σ]"))
    footnote(ax, conditions(each.provenance for each in by_name(results).values()))
    _thresholds(ax, _EVIDENCE_AND_DISCOVERY)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, handlelength=3)
    return ax


@styled
def profile(results: Profile | Mapping[str, Profile], ax: Axes | None = None) -> Axes:
    """Draw Δχ² against one parameter.

    Args:
        results: A result of ``profile``, or several in a dictionary whose keys go into the legend.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.profile(nd.profile(dune, "theta23", points=9))
    """
    ax = axes_or_new(ax)
    for name, result in by_name(results).items():
        order = np.argsort(result.values)
        ax.plot(display_factor(result.parameter) * result.values[order], result.chi2[order], **line_style(name))
    ax.set_xscale(_scale(result.values))
    parameter_axis(ax, result.parameter)
    ax.set_ylabel("Δχ²")
    _thresholds(ax, {1: "1σ", 2.706: "90%", 9: "3σ"})
    footnote(ax, conditions((each.provenance for each in by_name(results).values()), is_forecast=False))
    legend(ax)
    return ax


@styled
def contour(results: Contour | Mapping[str, Contour], ax: Axes | None = None) -> Axes:
    """Draw the 68.3%, 90% and 99.73% confidence regions of two parameters.

    Args:
        results: A result of ``contour``, or several in a dictionary whose keys go into the legend.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.contour(nd.contour(dune, "theta23", "dm31", points=7))
    """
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
    ax.set_ylabel(notation(label(result.y)))
    footnote(ax, conditions((each.provenance for each in by_name(results).values()), is_forecast=False))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@styled
def precision(results: Precision | Mapping[str, Precision], ax: Axes | None = None) -> Axes:
    """Draw each parameter's Δχ² = 1 interval, in units of the first result's half-width.

    Args:
        results: A result of ``precision``, or several in a dictionary whose keys go into the legend.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.precision(nd.precision(dune, ["dm31"]))
    """
    ax, named = axes_or_new(ax), by_name(results)
    first = next(iter(named.values())).intervals
    for number, (name, result) in enumerate(named.items()):
        ends = np.array([(result.intervals[key].minus, result.intervals[key].plus) for key in first])
        ends /= [[each.half_width] for each in first.values()]
        rows = np.arange(len(first)) + 0.6 * ((number + 0.5) / len(named) - 0.5)
        ax.errorbar(0 * rows, rows, xerr=ends.T, capsize=4, **line_style(name, linestyle="none"))
    ax.set_yticks(
        range(len(first)),
        [f"{notation(label(key))}\n±{display_factor(key) * each.half_width:.3g}" for key, each in first.items()],
    )
    ax.set(xlabel="Distance from the truth, in half-widths", ylim=(len(first) - 0.5, -0.5))
    ax.axvline(0, color=BASELINE, linewidth=0.6)
    footnote(ax, conditions(each.provenance for each in by_name(results).values()))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


@styled
def against_exposure(
    results: ExposureScan | Mapping[str, ExposureScan], name: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one figure of merit against the exposure, or against the years of a run plan.

    Args:
        results: A result of ``against_exposure``, or several in a dictionary whose keys go into the legend.
        name: The figure of merit, by default the first.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.against_exposure(nd.against_exposure(dune, ["dm31"], [100, 300, 600]))
    """
    ax, named = axes_or_new(ax), by_name(results)
    merit = figure(name or next(iter(next(iter(named.values())).values)))
    units = " or ".join(dict.fromkeys(each.exposure_unit for each in named.values()))
    candidates = {"years": "Years", "exposure": f"Exposure [{units}]", "exposure_scale": "Exposure / nominal exposure"}
    axis = next(key for key in candidates if all(getattr(each, key) is not None for each in named.values()))
    for key, result in named.items():
        ax.plot(getattr(result, axis), merit.displayed(result.values[merit.name]), **line_style(key))
    ax.set(xlabel=candidates[axis], ylabel=notation(merit.title), xlim=(0, None))
    footnote(ax, conditions((each.provenance for each in named.values()), varied="exposure"))
    _thresholds(ax, _EVIDENCE_AND_DISCOVERY if isinstance(merit, Exclusion) else {})
    legend(ax)
    return ax


@styled
def pseudo_experiments(result: PseudoExperiments, name: str = "delta_cp", ax: Axes | None = None) -> Axes:
    """Draw the distribution of one parameter's best fit in pseudo-experiments.

    Args:
        result: A result of ``pseudo_experiments``.
        name: The parameter.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.pseudo_experiments(nd.pseudo_experiments(dune, toys=20))
    """
    ax = axes_or_new(ax)
    ax.hist(display_factor(name) * result.best_fit[name], bins=36, label="Best fits")
    ax.axvline(display_factor(name) * result.provenance.settings["truth"][name], color=BASELINE, label="Truth")
    parameter_axis(ax, name, "Fitted ")
    ax.set_ylabel("Pseudo-experiments")
    footnote(ax, conditions([result.provenance]))
    legend(ax)
    return ax


@styled
def feldman_cousins(result: FeldmanCousins, ax: Axes | None = None) -> Axes:
    """Draw the critical Δχ² against the true value, with those of Wilks's theorem as dotted lines.

    Args:
        result: A result of ``feldman_cousins``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.feldman_cousins(nd.feldman_cousins(dune, toys=20, points=2))
    """
    ax = axes_or_new(ax)
    for level, values, errors, wilks in zip(
        result.levels, result.critical.T, result.critical_error.T, result.wilks, strict=True
    ):
        bars = ax.errorbar(
            display_factor(result.parameter) * result.true_values, values, errors, marker="o", label=f"{level:.1%}"
        )
        ax.axhline(wilks, color=bars.lines[0].get_color(), linewidth=1, linestyle=":")
    parameter_axis(ax, result.parameter, "True ")
    ax.set(ylabel="Critical Δχ² (dotted: Wilks's theorem)", ylim=(0, None))
    footnote(ax, conditions([result.provenance]))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax
