"""Plots of spectra and of responses."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from globes_bridge.model import Detector, Rule
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.experiment.model import Experiment, RuleKey
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.plots.style import axes_or_new, by_name, legend, line_style, styled, text
from nuosc_dnn.response.matrix import MigrationMatrix

_MOST_PANELS = 4


def _groups(experiment: Experiment) -> dict[RuleKey, list[Rule]]:
    """The rules as they were before any classes, each with its classes."""
    groups: dict[RuleKey, list[Rule]] = {}
    for index, detector in enumerate(experiment.detectors):
        for rule in detector.rules:
            groups.setdefault((index, experiment.parent_rules.get((index, rule.name), rule.name)), []).append(rule)
    return groups


def _each(
    experiments: Experiment | Mapping[str, Experiment], rule: str, detector: int
) -> Iterator[tuple[str, Detector, list[Rule], Spectra]]:
    for name, experiment in by_name(experiments).items():
        if (detector, rule) not in (groups := _groups(experiment)):
            raise unknown_name("rule", rule, (key for index, key in groups if index == detector))
        chosen = experiment.detectors[detector]
        yield name, chosen, groups[detector, rule], Spectra(chosen, experiment.truth)


def _finely_binned(detector: Detector, rule: Rule) -> tuple[float, float]:
    """The rule's window without the wide bins that definitions add for the tail."""
    edges = detector.bin_edges[rule.window[0] : rule.window[1] + 1]
    widths = np.diff(edges)
    return float(edges[0]), float(edges[1:][widths <= 3 * np.median(widths)].max())


@styled
def spectrum(
    experiments: Experiment | Mapping[str, Experiment], rule: str, ax: Axes | None = None, detector: int = 0
) -> Axes:
    """The events of one rule at the truth, with its classes added up. The first experiment's background is shaded."""
    ax = axes_or_new(ax)
    for number, (name, chosen, rules, spectra) in enumerate(_each(experiments, rule, detector)):
        edges, (low, high) = chosen.bin_edges, rules[0].window
        background = spectra.total(term for each in rules for term in each.background)
        total = background + spectra.total(term for each in rules for term in each.signal)
        if number == 0:
            ax.stairs(
                (background / np.diff(edges))[low:high],
                edges[low : high + 1],
                fill=True,
                color="#dddddd",
                label="background",
            )
            ax.set_xlim(_finely_binned(chosen, rules[0]))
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
    for name, chosen, rules, spectra in _each(experiments, rule, detector):
        counts = sum(
            term.coefficient
            * term.channel.post_efficiency[:, None]
            * term.channel.smearing.matrix
            * spectra.before_smearing(term.channel)
            for each in rules
            for term in each.signal
        )
        if np.any(counts):
            low, high = _finely_binned(chosen, rules[0])
            shown = (chosen.sampling_centers > low) & (chosen.sampling_centers < high)
            widths = MigrationMatrix.from_counts(counts, chosen.sampling_edges, chosen.bin_edges).resolution
            ax.plot(chosen.sampling_centers[shown], 100 * widths[shown], linewidth=1.4, **line_style(name))
    ax.set(xlabel="true energy [GeV]", ylabel="σ(E_reco / E_true) [%]", title=text(rule), ylim=(0, None))
    legend(ax)
    return ax


@styled
def panels(draw: Callable[..., Axes], experiments: Mapping[str, Experiment], figure: Figure) -> None:
    """``spectrum`` or ``response`` for the first rules that all the experiments have, under one legend."""
    first, *others = map(_groups, experiments.values())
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
