"""Plots of spectra and of responses."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.experiment.dataset import Channel, Dataset, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.plots.labels import conditions, footnote, rule_name
from nuosc_dnn.plots.style import axes_or_new, by_name, distinct_lines, legend, styled
from nuosc_dnn.response.histograms import column_quantiles
from nuosc_dnn.response.matrix import MigrationMatrix

_MOST_PANELS = 4
_LEAST_EFFICIENCY = 0.2  # of the highest; below it, what is selected is only the tail of a response
_MARKERS = "xosD^vP"
_BACKGROUNDS = {
    "nc": ("Neutral current", "#9a9a9a"),
    "nutau": (r"$\nu_\tau$ charged current", "#d9c7a0"),
    "numu": (r"$\nu_\mu$ charged current", "#b9cfe3"),
    "nue": (r"$\nu_e$ charged current", "#dcdcdc"),
}
_QUANTITIES = {
    "half_width_68": "68% half-width of\n" r"$E_\mathrm{reco}/E_\nu$ [%]",
    "bias": "Bias: median of\n" r"$E_\mathrm{reco}/E_\nu - 1$ [%]",
}


def _samples_of(
    experiments: Experiment | Mapping[str, Experiment], rule: str, detector: int, is_summed: bool = False
) -> Iterator[tuple[str, Dataset, list[Sample], Spectra]]:
    """Each experiment's samples of one rule. With ``is_summed``, atmospheric ones are summed over all directions."""
    for name, experiment in by_name(experiments).items():
        datasets = [setup.along_energy for setup in experiment.setups] if is_summed else []
        datasets += experiment.datasets[len(datasets) :]
        rules = datasets[detector].rules() if 0 <= detector < len(datasets) else {}
        if rule not in rules:
            raise unknown_name("rule", rule, rules)
        yield name, datasets[detector], rules[rule], Spectra(datasets[detector], experiment.truth)


def _finely_binned(sample: Sample) -> tuple[float, float]:
    """The sample's window without the wide bins that definitions add for the tail."""
    edges = sample.edges[sample.window[0] : sample.window[1] + 1]
    widths = np.diff(edges)
    return float(edges[0]), float(edges[1:][widths <= 3 * np.median(widths)].max())


def _density(samples: list[Sample], spectra: Spectra, channels: list[Channel] | None = None) -> Array:
    """Events per GeV in the window, of these background channels or else of the whole rule."""
    edges, (low, high) = samples[0].edges, samples[0].window
    parts = (
        map(spectra.expected, samples)
        if channels is None
        else (samples[0].statistic.background_scale * spectra.of_channel(each) for each in channels)
    )
    return (np.reshape(list(parts), (-1, len(edges) - 1)).sum(axis=0) / np.diff(edges))[low:high]


def _window_edges(sample: Sample) -> Array:
    return sample.edges[sample.window[0] : sample.window[1] + 1]


def _steps(ax: Axes, edges: Array, heights: Array, look: dict[str, Any]) -> None:
    ax.plot(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), linewidth=1.4, **look)


def _draw_spectrum(
    ax: Axes, experiments: Mapping[str, Experiment], rule: str, detector: int, ratio: Axes | None = None
) -> None:
    found = list(_samples_of(experiments, rule, detector))
    _, _, samples, spectra = found[0]
    edges, reference, below = _window_edges(samples[0]), _density(samples, spectra), 0.0 * _density(samples, spectra)
    for (_, _, own, own_spectra), look in zip(
        found, distinct_lines(name or "All events" for name in experiments), strict=True
    ):
        own_edges, density = _window_edges(own[0]), _density(own, own_spectra)
        _steps(ax, own_edges, density, look)
        if ratio:
            # Responses may be binned differently, so the ratio is taken in the first one's bins.
            events = np.diff(np.interp(edges, own_edges, np.append(0, np.cumsum(density * np.diff(own_edges)))))
            is_filled = reference > 0.002 * reference.max()
            _steps(ratio, edges, events / np.diff(edges) / np.where(is_filled, reference, np.nan), look)
    backgrounds = [channel for sample in samples for channel in sample.channels if not channel.is_signal]
    for kind, (label, colour) in _BACKGROUNDS.items():
        if channels := [each for each in backgrounds if each.process.species.removesuffix("bar") == kind]:
            above = below + _density(samples, spectra, channels)
            ax.stairs(above, edges, baseline=below, fill=True, color=colour, linewidth=0, label=label)
            below = above
    ax.set(ylabel="Events per GeV", title=rule_name(rule), xlim=_finely_binned(samples[0]), ylim=(0, None))
    (ratio or ax).set_xlabel("Reconstructed energy [GeV]")


def _draw_response(ax: Axes, experiments: Mapping[str, Experiment], rule: str, detector: int, quantity: str) -> None:
    found = _samples_of(experiments, rule, detector, is_summed=True)
    for number, ((_, dataset, samples, spectra), look) in enumerate(
        zip(found, distinct_lines(experiments), strict=True)
    ):
        signal = [channel for sample in samples for channel in sample.channels if channel.is_signal]
        counts = np.sum([each.response.toarray() * spectra.interactions(each.process) for each in signal], axis=0)
        if not np.any(counts):
            continue
        (low, high), energies, edges = _finely_binned(samples[0]), dataset.cells.energies, samples[0].edges
        efficiency, shown = np.sum([each.efficiency for each in signal], axis=0), (energies > low) & (energies < high)
        shown &= efficiency > _LEAST_EFFICIENCY * efficiency[shown].max(initial=0)
        lower, median, upper = (column_quantiles(counts, edges, level) / energies for level in (0.1587, 0.5, 0.8413))
        values = median - 1 if quantity == "bias" else (upper - lower) / 2
        # Each curve has its markers at other energies, so that both of two equal curves can be seen.
        marks: dict[str, Any] = {
            "marker": _MARKERS[number % len(_MARKERS)],
            "markevery": (2 * number, 2 * len(experiments)),
            "markersize": 4,
        }
        ax.plot(energies[shown], 100 * values[shown], linewidth=1.3, **marks, **look)
    ax.set_ylabel(_QUANTITIES[quantity])
    if quantity == "bias":
        ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    else:
        ax.set_ylim(0, 1.05 * ax.get_ylim()[1])


@styled
def spectrum(
    experiments: Experiment | Mapping[str, Experiment], rule: str, ax: Axes | None = None, detector: int = 0
) -> Axes:
    """Draw the expected events of one sample, with its event classes added up.

    The backgrounds of the first experiment are stacked by kind.

    Args:
        experiments: An experiment, or several in a dictionary whose keys go into the legend.
        rule: The name of the sample, such as ``nue_app``.
        ax: The axes to draw in. By default, a new figure is made.
        detector: The index of the detector, for an experiment that has several.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.spectrum(dune, "nue_app")
    """
    ax, named = axes_or_new(ax), by_name(experiments)
    _draw_spectrum(ax, named, rule, detector)
    footnote(ax, conditions(each.record() for each in named.values()))
    legend(ax)
    return ax


@styled
def response(
    experiments: Experiment | Mapping[str, Experiment],
    rule: str,
    ax: Axes | None = None,
    detector: int = 0,
    quantity: str = "half_width_68",
) -> Axes:
    """Draw the width or the bias of the energy response, for the selected signal of one sample.

    Both come from the experiment's matrices, so that a wide bin adds to the width. Energies at which the efficiency is
    below a fifth of its highest value are left out. A response that was swapped in is shown after its calibration.

    Args:
        experiments: An experiment, or several in a dictionary whose keys go into the legend.
        rule: The name of the sample, such as ``nue_app``.
        ax: The axes to draw in. By default, a new figure is made.
        detector: The index of the detector, for an experiment that has several.
        quantity: ``half_width_68`` for half the central 68% interval of the ratio of reconstructed to true energy, or
            ``bias`` for the median of that ratio minus 1.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune = nd.load_experiment("dune")
        >>> ax = nd.plots.response(dune, "numu_dis", quantity="bias")
    """
    if quantity not in _QUANTITIES:
        raise unknown_name("quantity", quantity, _QUANTITIES)
    ax, named = axes_or_new(ax), by_name(experiments)
    _draw_response(ax, named, rule, detector, quantity)
    ax.set(xlabel=r"True energy $E_\nu$ [GeV]", title=rule_name(rule))
    footnote(ax, conditions(each.record() for each in named.values()))
    legend(ax)
    return ax


def _pairs_of_axes(
    experiments: Mapping[str, Experiment], figure: Figure, heights: tuple[int, int]
) -> Iterator[tuple[int, str, Axes, Axes]]:
    """Two axes, one above the other, for each of the first rules that all experiments have outside a near detector."""
    first, *others = (
        [
            (index, rule)
            for index, setup in enumerate(each.setups)
            if setup.role != "near"
            for rule in setup.dataset.rules()
        ]
        for each in experiments.values()
    )
    keys = [key for key in first if all(key in other for other in others)][:_MOST_PANELS]
    for number, (detector, rule) in enumerate(keys):
        if number == 0:
            grid = figure.add_gridspec((len(keys) + 1) // 2, min(len(keys), 2))
        upper, lower = grid[number].subgridspec(2, 1, height_ratios=heights, hspace=0).subplots(sharex=True)  # type: ignore[misc]
        yield detector, rule, upper, lower


def _add_legend_and_footnote(figure: Figure, caption: str) -> None:
    keys = {label: key for ax in figure.axes for key, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=3, handlelength=3)
    footnote(figure, caption)


@styled
def spectrum_panels(experiments: Mapping[str, Experiment], caption: str, figure: Figure) -> None:
    """Each rule's spectra, above their ratios to the first experiment's."""
    for detector, rule, upper, lower in _pairs_of_axes(experiments, figure, (5, 2)):
        _draw_spectrum(upper, experiments, rule, detector, lower)
        low, high = lower.get_ylim()
        lower.set(ylabel="Ratio to\nbaseline", ylim=(min(low, 0.95), max(high, 1.05)))
    _add_legend_and_footnote(figure, caption)


@styled
def response_panels(experiments: Mapping[str, Experiment], caption: str, figure: Figure) -> None:
    """The width of each rule's response, above its bias."""
    for detector, rule, upper, lower in _pairs_of_axes(experiments, figure, (1, 1)):
        _draw_response(upper, experiments, rule, detector, "half_width_68")
        _draw_response(lower, experiments, rule, detector, "bias")
        upper.set_title(rule_name(rule))
        lower.set_xlabel(r"True energy $E_\nu$ [GeV]")
    _add_legend_and_footnote(figure, caption)


@styled
def migration(matrix: MigrationMatrix, ax: Axes | None = None) -> Axes:
    """Draw the probability of each reconstructed energy for each true energy.

    Args:
        matrix: The matrix. Its event classes are added up, and true energies that it does not cover stay blank.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> matrix = nd.MigrationMatrix.from_counts([[8, 1], [2, 9]], [1, 2, 3], [1, 2, 3])
        >>> ax = nd.plots.migration(matrix)
    """
    ax = axes_or_new(ax)
    values = np.ma.masked_less(matrix.probabilities.sum(axis=0), 1e-4)
    mesh = ax.pcolormesh(matrix.true_edges, matrix.reco_edges, values, norm=LogNorm(1e-4, 1), cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax, label="Probability")
    ax.set(xlabel="True energy [GeV]", ylabel="Reconstructed energy [GeV]")
    return ax
