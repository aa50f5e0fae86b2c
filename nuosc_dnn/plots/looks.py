"""How the paper's figures tell their curves apart."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from nuosc_dnn.plots.style import BASELINE, COLOURS

_LINES = ("-", "--", ":", "-.")


def looks(coloured: Iterable[str], grey: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
    """Names that are alike up to a comma share a colour, and differ in their dashes."""
    families: dict[str, list[str]] = {}
    for name in coloured:
        families.setdefault(name.partition(",")[0], []).append(name)
    return {
        name: {"color": colour, "linestyle": line, "linewidth": 1.3 if colour == BASELINE else 1.8}
        for names, colour in (*zip(families.values(), cycle(COLOURS)), (list(grey), BASELINE))
        for name, line in zip(names, cycle(_LINES))
    }


def logarithmic(axis: Axis, steps: tuple[float, ...] = (1, 2, 5)) -> None:
    """Plain numbers on a logarithmic axis."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())
