"""Plots of gains and of mock-data shifts."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nuosc_dnn.oscillation.parameters import label
from nuosc_dnn.plots.labels import conditions, figure_name, footnote, gain_label, notation, response_name, true_values
from nuosc_dnn.plots.sensitivity import parameter_axis
from nuosc_dnn.plots.style import BASELINE, COLOURS, axes_or_new, by_name, legend, line_style, styled, text
from nuosc_dnn.sensitivity.comparison import Comparison, Gain
from nuosc_dnn.sensitivity.misfit import MockData

_LIMITED = "Limited by systematics (hatched)"
_RIVALS = {
    "gain_over_calorimetric": "Over calorimetry on the same events",
    "gain_over_calorimetric_classes": "Over calorimetry in event classes, on the same events",
}


def _has(gain: Gain, key: str) -> bool:
    """As in the tables, a response is not set against itself, and each row has one rival."""
    if key == "gain_over_calorimetric" and gain.rival != "calorimetric":
        return False
    return key == "gain" or bool(getattr(gain, key))


def _bars(ax: Axes, result: Comparison, names: Sequence[str], key: str) -> None:
    """One kind of gain, such as ``gain_over_calorimetric``, for these figures of merit."""
    width, limited = 0.84 / max(len(result.shown), 1), result.limited_by_systematics
    for number, (response, found) in enumerate(result.shown.items()):
        values, errors = (
            100 * np.array([getattr(found[name], each) for name in names], float) for each in (key, f"{key}_error")
        )
        values[[not _has(found[name], key) for name in names]] = np.nan
        bars = ax.bar(
            np.arange(len(names)) - 0.42 + (number + 0.5) * width,
            values,
            width,
            yerr=np.nan_to_num(errors),
            error_kw={"linewidth": 1},
            color=COLOURS[number % len(COLOURS)],
            edgecolor="white",
            linewidth=0,
            hatch=["///" if name in limited else "" for name in names],
            label=text(response_name(response, result.provenance)),
        )
        for bar, value, error in zip(bars, values, np.nan_to_num(errors), strict=True):
            if np.isfinite(value):
                top = bar.get_center()[0], max(value + error, 0)
                words = f"{value:z.0f}".replace("-", "−")
                ax.annotate(words, top, xytext=(0, 2), textcoords="offset points", ha="center", size=9)
    ax.set_xticks(range(len(names)), [re.sub(r"^([^$ ]+) ", "\\1\n", figure_name(name)) for name in names], fontsize=11)
    ax.axhline(0, color=BASELINE, linewidth=0.8)
    ax.tick_params(axis="x", length=0)
    ax.grid(axis="y", color="#e5e5e5")
    ax.use_sticky_edges = False
    ax.margins(y=0.14)
    ax.set(xlim=(-0.55, max(len(names), 1) - 0.45), ylabel="Exposure gain [%]", axisbelow=True)


def _with_gain(result: Comparison) -> list[str]:
    """The figures of merit for which some response has a gain, and not only a ratio."""
    return [name for name in result.baseline if any(each[name].gain is not None for each in result.shown.values())]


def _over_baseline(result: Comparison) -> str:
    return f"Over {text(response_name(result.baseline_name, result.provenance))}"


def comparison_conditions(result: Comparison) -> str:
    """The footnote of a comparison. Results of version 1 have their exposure as a field, and not in the provenance."""
    return conditions([result.provenance.including(exposure=result.exposure, exposure_unit=result.exposure_unit)])


def _stated(result: Comparison) -> str:
    return f"{comparison_conditions(result)}, true {true_values(result.truth)}"


@styled
def gains(result: Comparison, ax: Axes | None = None) -> Axes:
    """Draw each response's exposure gain over the baseline as bars, for each figure of merit that has one.

    Bars are hatched where systematics limit the figure, since a small change in it is then worth much exposure.

    Args:
        result: A result of ``compare``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> result = nd.compare(dune, {"twice": dune.scaled(2)}, figures=["cp_violation"])
        >>> round(float(nd.plots.gains(result).patches[0].get_height()))
        100
    """
    ax, names = axes_or_new(ax), _with_gain(result)
    _bars(ax, result, names, "gain")
    if len(names) > 4:  # Then there is no room for a number on each bar, or for horizontal names.
        for number in list(ax.texts):
            number.remove()
        ax.set_xticks(range(len(names)), list(map(figure_name, names)), rotation=25, ha="right")
    ax.set_xlabel(_LIMITED if set(names) & set(result.limited_by_systematics) else " ", size=9, color=BASELINE)
    footnote(ax, _stated(result))
    ax.set_ylabel(gain_label(result.baseline_name, result.provenance), size=11)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _gain_rows(result: Comparison) -> dict[str, str]:
    """The kinds of gain that a result has, with their titles."""
    every = [gain for found in result.shown.values() for gain in found.values()]
    rivals = {key: title for key, title in _RIVALS.items() if any(_has(gain, key) for gain in every)}
    return {"gain": _over_baseline(result)} | rivals


def gain_panels_size(result: Comparison) -> tuple[float, float]:
    """The size in inches that ``gain_panels`` needs."""
    return 11, 1.5 + 2.4 * len(_gain_rows(result))


@styled
def gain_panels(result: Comparison, figure: Figure) -> None:
    """A row for each kind of gain. Figures that systematics limit have far larger gains, and so axes of their own."""
    names, rows, limited = _with_gain(result), _gain_rows(result), result.limited_by_systematics
    groups = [[name for name in names if (name in limited) == side] for side in (False, True)]
    groups = [each for each in groups if each] or [[]]
    axes = figure.subplots(len(rows), len(groups), squeeze=False, width_ratios=[len(each) or 1 for each in groups])
    for row, (key, title) in zip(axes, rows.items(), strict=True):
        for ax, group in zip(row, groups, strict=True):
            _bars(ax, result, group, key)
        row[0].set_title(title, loc="left", weight="bold")
        if set(groups[-1]) & set(limited):
            row[-1].set_title(_LIMITED, loc="right", color=BASELINE, size=11)
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=2 if len(result.shown) > 4 else 4,
        fontsize=11,
        columnspacing=1.2,
        handlelength=1.2,
    )
    footnote(figure, "\n".join([_stated(result), *map(text, result.treatment[:1])]))


@styled
def mock_data(results: "MockData | Mapping[str, MockData]", ax: Axes | None = None) -> Axes:
    """Draw how far the best fits to mock data lie from the truth, in σ, against the true δCP.

    Args:
        results: A result of ``mock_data``, for which every parameter is drawn. Of several in a dictionary, only δCP is.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> shifts = nd.mock_data("dune", "calorimetric", proton_energy_moved=0.2, points=2, known_response=True)
        >>> ax = nd.plots.mock_data(shifts)
    """
    ax, named = axes_or_new(ax), by_name(results)
    for name, result in named.items():
        for parameter in result.shift_sigma if len(named) == 1 else ["delta_cp"]:
            look = {"label": notation(label(parameter).split()[0])} if len(named) == 1 else line_style(name)
            ax.plot(np.degrees(result.true_delta_cp), result.shift_sigma[parameter], marker="o", **look)
    ax.axhspan(-0.5, 0.5, color="#e5e5e5", zorder=0, label="Within 0.5σ")
    parameter_axis(ax, "delta_cp", "True ")
    ax.set_ylabel("Best fit − truth [σ]" if len(named) == 1 else notation("Fitted − true δCP [σ]"))
    footnote(ax, conditions(each.provenance for each in named.values()))
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4 if len(named) == 1 else 2)
    return ax
