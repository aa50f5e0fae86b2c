"""The matrix of correlations."""

import numpy as np
from matplotlib.axes import Axes

from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.plots.style import axes_or_new, styled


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
        ax.text(column + 0.5, row + 0.5, number, ha="center", va="center", size=9, color=colour, in_layout=False)
    ticks = np.arange(len(symbols)) + 0.5
    ax.set_xticks(ticks, symbols, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, symbols)
    ax.tick_params(length=0)
    ax.invert_yaxis()
    ax.figure.colorbar(cells, ax=ax, label="Pearson correlation")
    return ax
