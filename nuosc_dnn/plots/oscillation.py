"""Spectra and sensitivities, with one look for each experiment and each response throughout."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.experiment.event_spectra import EventSpectra
from nuosc_dnn.plots.labels import SPECIES, conditions, footnote, notation
from nuosc_dnn.plots.style import BASELINE, axes_or_new, lines_by_family, logarithmic, styled, text
from nuosc_dnn.sensitivity.exposure_curves import Panel
from nuosc_dnn.sensitivity.figures import HalfWidth, figure

_HIGHEST_SHOWN = 8.0  # GeV


@styled
def event_spectra(result: EventSpectra, ax: Axes | None = None) -> Axes:
    """Draw the signal of one sample for several experiments, with each background as a thin line.

    Args:
        result: A result of ``event_spectra``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.event_spectra(nd.event_spectra({"DUNE": dune}))
    """
    ax, spectra = axes_or_new(ax), result.spectra
    own = [name for name, each in spectra.items() if not each.is_swapped]
    chosen = lines_by_family((name for name in spectra if name not in own), own)
    for number, (name, each) in enumerate(spectra.items()):
        thin: dict[str, Any] = {"linewidth": 0.7, "zorder": 1 - number / len(spectra)}
        edges, widths = np.repeat(each.edges, 2)[1:-1], np.diff(each.edges)
        ax.plot(edges, np.repeat(each.signal / widths, 2), label=text(name), **chosen[name])
        ax.plot(
            edges,
            np.repeat(each.background / widths, 2),
            **chosen[name] | thin,
        )
    first = next(iter(spectra.values()))
    ax.set(xlabel="Reconstructed energy [GeV]", ylabel="Events per GeV", ylim=(0, None))
    ax.set_xlim(first.edges[0], min(first.edges[-1], _HIGHEST_SHOWN))
    ax.set_title(f"{SPECIES[result.species]} sample")
    recorded = result.provenance.settings.get("experiments", {}).values()
    footnote(ax, conditions(Provenance(settings=each) for each in recorded))
    background = Line2D([], [], color=BASELINE, linewidth=0.7, label="Backgrounds (thin)")
    ax.legend(handles=[*ax.get_legend_handles_labels()[0], background], handlelength=3)
    return ax


@styled
def exposure_panel(panel: Panel, ax: Axes | None = None) -> Axes:
    """The legend gives each response's gain. A precision has logarithmic axes, where the curves stay apart."""
    ax, merit = axes_or_new(ax), figure(panel.figure)
    chosen = lines_by_family(panel.gains, (name for name in panel.scans if name not in panel.gains))
    for name, scan in panel.scans.items():
        ax.plot(scan.exposure, merit.displayed(scan.values[merit.name]), label=text(name), **chosen[name])  # type: ignore[arg-type]
    ax.set(
        xlabel="Exposure [kt·MW·yr]",
        ylabel=notation(merit.title),
        title=panel.setting and notation(f"True {panel.setting}"),
    )
    ax.margins(x=0)
    if isinstance(merit, HalfWidth):
        ax.set(xscale="log", yscale="log")
        logarithmic(ax.xaxis)
        logarithmic(ax.yaxis, (1, 1.5, 2, 3, 4, 5, 7))
    else:
        ax.set(xlim=(0, None), ylim=(0, None))
    ax.grid(color="0.92")
    keys = [
        Line2D([], [], label="–" if each.gain is None else f"{each.gain:+z.0%}".replace("-", "−"), **chosen[name])
        for name, each in panel.gains.items()
    ]
    place: Any = "upper right" if isinstance(merit, HalfWidth) else "lower right"
    title = f"Gain over {text(next(iter(panel.scans)))}\nat {panel.exposure:.4g} kt·MW·yr"
    ax.legend(handles=keys, title=title, title_fontsize=10, loc=place)
    return ax
