"""Plots of gains and of mock-data shifts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.oscillation.parameters import label
from nuosc_dnn.plots.sensitivity import parameter_axis
from nuosc_dnn.plots.style import BASELINE, axes_or_new, by_name, legend, line_style, styled, text
from nuosc_dnn.sensitivity.comparison import Comparison
from nuosc_dnn.sensitivity.figures import figure

if TYPE_CHECKING:
    from nuosc_dnn.workflows.mock_data import MockData


@styled
def gains(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each response's gain over the baseline, for each figure that has one."""
    ax = axes_or_new(ax)
    names = [name for name in result.baseline if any(each[name].gain is not None for each in result.shown.values())]
    width = 0.8 / max(len(result.shown), 1)
    for number, (response, found) in enumerate(result.shown.items()):
        values, errors = (
            100 * np.array([getattr(found[name], key) for name in names], float) for key in ("gain", "gain_error")
        )
        places = np.arange(len(names)) - 0.4 + (number + 0.5) * width
        ax.bar(places, values, width, yerr=np.nan_to_num(errors), error_kw={"linewidth": 1}, label=text(response))
    ax.set_xticks(
        range(len(names)), [figure(name).title.rsplit(" [", 1)[0].replace(" ", "\n", 1) for name in names], fontsize=10
    )
    ax.axhline(0, color=BASELINE, linewidth=0.8)
    ax.tick_params(axis="x", length=0)
    ax.grid(axis="y", color="#e5e5e5")
    ax.set(ylabel=f"exposure gain [%] over\n{text(result.baseline_name)}", axisbelow=True)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    return ax


@styled
def mock_data(results: "MockData | Mapping[str, MockData]", ax: Axes | None = None) -> Axes:
    """The shifts in σ against the true δCP: of every parameter for one result, and of δCP for several."""
    ax, named = axes_or_new(ax), by_name(results)
    for name, result in named.items():
        for parameter in result.shift_sigma if len(named) == 1 else ["delta_cp"]:
            key = label(parameter).split()[0] if len(named) == 1 else name
            ax.plot(np.degrees(result.true_delta_cp), result.shift_sigma[parameter], marker="o", **line_style(key))
    ax.axhspan(-0.5, 0.5, color="#e5e5e5", zorder=0)
    parameter_axis(ax, "delta_cp", "true ")
    ax.set_ylabel("best fit − truth [σ]" if len(named) == 1 else "fitted − true δCP [σ]")
    legend(ax)
    return ax
