"""Plots of spectra and of responses."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.experiment.dataset import Dataset, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.plots.style import axes_or_new, by_name, legend, line_style, styled, text
from nuosc_dnn.response.matrix import MigrationMatrix

_MOST_PANELS = 4


def _each(
    experiments: Experiment | Mapping[str, Experiment], rule: str, detector: int, is_summed: bool = False
) -> Iterator[tuple[str, Dataset, list[Sample], Spectra]]:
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


@styled
def spectrum(
    experiments: Experiment | Mapping[str, Experiment], rule: str, ax: Axes | None = None, detector: int = 0
) -> Axes:
    """The events of one rule at the truth, with its classes added up. The first experiment's background is shaded."""
    ax = axes_or_new(ax)
    for number, (name, _, samples, spectra) in enumerate(_each(experiments, rule, detector)):
        edges, (low, high) = samples[0].edges, samples[0].window
        background, signal = (
            np.reshape(list(map(part, samples)), (-1, len(edges) - 1)).sum(axis=0)
            for part in (spectra.background, spectra.signal)
        )
        total = background + signal
        if number == 0:
            ax.stairs(
                (background / np.diff(edges))[low:high],
                edges[low : high + 1],
                fill=True,
                color="#dddddd",
                label="background",
            )
            ax.set_xlim(_finely_binned(samples[0]))
        heights = np.repeat((total / np.diff(edges))[low:high], 2)
        ax.plot(np.repeat(edges[low : high + 1], 2)[1:-1], heights, linewidth=1.4, **line_style(name or "all events"))
    ax.set(xlabel="reconstructed energy [GeV]", ylabel="events / GeV", title=text(rule), ylim=(0, None))
    legend(ax)
    return ax


@styled
def response(
    experiments: Experiment | Mapping[str, Experiment], rule: str, ax: Axes | None = None, detector: int = 0
) -> Axes:
    """The standard deviation of E_reco / E_true for one rule's selected signal, from the experiment's matrices."""
    ax = axes_or_new(ax)
    for name, dataset, samples, spectra in _each(experiments, rule, detector, is_summed=True):
        signal = (channel for sample in samples for channel in sample.channels if channel.is_signal)
        counts = sum(channel.response.toarray() * spectra.interactions(channel.process) for channel in signal)
        if np.any(counts):
            (low, high), energies = _finely_binned(samples[0]), dataset.cells.energies
            shown = (energies > low) & (energies < high)
            widths = MigrationMatrix.from_counts(counts, dataset.cells.edges, samples[0].edges).resolution
            ax.plot(energies[shown], 100 * widths[shown], linewidth=1.4, **line_style(name))
    ax.set(xlabel="true energy [GeV]", ylabel="σ(E_reco / E_true) [%]", title=text(rule), ylim=(0, None))
    legend(ax)
    return ax


@styled
def panels(draw: Callable[..., Axes], experiments: Mapping[str, Experiment], figure: Figure) -> None:
    """``spectrum`` or ``response`` for the first rules that all the experiments have, under one legend."""
    first, *others = (
        [(index, rule) for index, dataset in enumerate(each.datasets) for rule in dataset.rules()]
        for each in experiments.values()
    )
    keys = [key for key in first if all(key in other for other in others)][:_MOST_PANELS]
    for number, (detector, rule) in enumerate(keys, start=1):
        ax = draw(experiments, rule, figure.add_subplot((len(keys) + 1) // 2, min(len(keys), 2), number), detector)
        ax.legend([], []).remove()
        if number == 1:
            figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)


@styled
def migration(matrix: MigrationMatrix, ax: Axes | None = None) -> Axes:
    """P(reconstructed bin | true bin), with the classes added up. Columns that are not covered are blank."""
    ax = axes_or_new(ax)
    values = np.ma.masked_less(matrix.probabilities.sum(axis=0), 1e-4)
    mesh = ax.pcolormesh(matrix.true_edges, matrix.reco_edges, values, norm=LogNorm(1e-4, 1), cmap="viridis")
    ax.figure.colorbar(mesh, ax=ax, label="probability")
    ax.set(xlabel="true energy [GeV]", ylabel="reconstructed energy [GeV]")
    return ax
