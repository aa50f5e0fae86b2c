"""The look of every plot. Nothing here changes matplotlib's global settings for longer than a call."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from itertools import cycle
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

# Okabe and Ito's colours, which stay distinct with any kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BASELINE = "#555555"
BASELINE_MARK = "Baseline: "

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS * 2, linestyle=["-"] * len(COLOURS) + ["--"] * len(COLOURS)),
    "font.size": 12,
    "axes.titlesize": 12,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "figure.constrained_layout.use": True,
    "figure.figsize": (6.4, 4.4),
    "savefig.dpi": 130,
    "pdf.fonttype": 42,
}

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")


@contextmanager
def style() -> Iterator[None]:
    # rc_context would also undo the interactive mode that a notebook's first figure switches on.
    before = {key: mpl.rcParams[key] for key in _STYLE}
    mpl.rcParams.update(_STYLE)
    try:
        yield
    finally:
        mpl.rcParams.update(before)


def styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    @wraps(draw)
    def in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawn:
        with style():
            return draw(*arguments, **keywords)

    return in_style


def axes_or_new(ax: Axes | None) -> Axes:
    """New axes belong to pyplot, so that a notebook shows them."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def text(name: str) -> str:
    """A user's name as matplotlib should show it: not as mathematics, and not hidden for a leading underscore."""
    return ("\u200b" if name.startswith("_") else "") + name.replace("$", r"\$")


@styled
def save(draw: Callable[[Figure], object], *paths: Path, size: tuple[float, float] | None = None) -> None:
    """Draw on a figure that pyplot does not know of, and write it undated, so that a rerun gives the same bytes."""
    figure = Figure(figsize=size)
    draw(figure)
    # Left to itself, matplotlib would lay the figure out and draw it twice for each file.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with mpl.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        for path in paths:
            figure.savefig(path, metadata={".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix))


def line_style(name: str, **changes: Any) -> dict[str, Any]:
    """A baseline is grey, and takes no colour from the others."""
    # "own response" is the name that the manual of release 0.1 gave the baseline.
    is_baseline = name == "own response" or name.capitalize().startswith(BASELINE_MARK)
    own = {"color": BASELINE, "linestyle": "--"} if is_baseline else {}
    return {"label": text(name)} | own | changes


def distinct_lines(names: Iterable[str]) -> list[dict[str, Any]]:
    """A look for each curve. Later ones have gaps, through which an equal curve below them shows."""
    looks = zip(cycle(COLOURS), cycle(("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (4, 1, 1, 1)))))
    styles = [line_style(name) for name in names]
    return [
        each if "color" in each else each | dict(zip(("color", "linestyle"), next(looks), strict=True))
        for each in styles
    ]


def by_name(results: Drawn | Mapping[str, Drawn]) -> Mapping[str, Drawn]:
    """A single result gets an empty name, and so no entry in the legend."""
    return results if isinstance(results, Mapping) else {"": results}


def legend(ax: Axes, **options: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**options)


def lines_by_family(coloured: Iterable[str], grey: Iterable[str] = ()) -> dict[str, dict[str, Any]]:
    """A look for each name. Names that are alike up to a comma share a colour, and differ in their dashes."""
    families: dict[str, list[str]] = {}
    for name in coloured:
        families.setdefault(name.partition(",")[0], []).append(name)
    return {
        name: {"color": colour, "linestyle": line, "linewidth": 1.3 if colour == BASELINE else 1.8}
        for names, colour in (*zip(families.values(), cycle(COLOURS)), (list(grey), BASELINE))
        for name, line in zip(names, cycle(("-", "--", ":", "-.")))
    }


def logarithmic(axis: Axis, steps: tuple[float, ...] = (1, 2, 5)) -> None:
    """Plain numbers on a logarithmic axis."""
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def legend_above(figure: Figure, columns: int) -> Figure:
    """One legend for all panels, with the entries of the first."""
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=columns, handlelength=3
    )
    return figure
