"""Putting another response into an experiment, with the same selected events at each true energy."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from globes_bridge.model import Channel, Detector
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.data import without_stale_data
from nuosc_dnn.experiment.model import Effect, Experiment, Origin, RuleKey, Variation
from nuosc_dnn.experiment.rates import Sources
from nuosc_dnn.experiment.rewriting import matching
from nuosc_dnn.experiment.splitting import Replacement, split_detector
from nuosc_dnn.experiment.systematics import remade
from nuosc_dnn.response.matrix import MigrationMatrix
from nuosc_dnn.response.model import Kernel, Response

_NEUTRAL_CURRENT = re.compile(r"NC|(?<![a-z])nc(?![a-z])|[Nn]eutral")
_ELECTRON, _TAU = 0, 2
_UNFOLDED = (
    "The matrix has true bins wider than the experiment's, and was unfolded as a histogram of events that fill them. "
    "If it is a formula taken at their centres, that overstates the gain: give the formula, or finer bins."
)


def _is_charged_current(channel: Channel) -> bool:
    return channel.final != _TAU and not _NEUTRAL_CURRENT.search(channel.cross_section.name)


def default_channels(detector: Detector) -> set[Channel]:
    """The charged-current signal, and the beam's own νe where they are a background to νe."""
    chosen = set()
    for rule in detector.rules:
        signal = [term.channel for term in rule.signal if _is_charged_current(term.channel)]
        chosen.update(signal)
        if any(channel.final == _ELECTRON for channel in signal):
            background = (term.channel for term in rule.background if _is_charged_current(term.channel))
            chosen.update(channel for channel in background if channel.initial == channel.final == _ELECTRON)
    return chosen


def species_of(channel: Channel) -> str:
    return ("nue", "numu", "nutau")[channel.final] + "bar" * (channel.sign < 0)


def _replacement(channel: Channel, matrix: MigrationMatrix) -> Replacement:
    """The efficiencies against the reconstructed energy stay, and each column is scaled to select as many as before."""
    before = channel.post_efficiency @ channel.smearing.matrix
    after = channel.post_efficiency @ matrix.probabilities.sum(axis=0)
    # Where the selection would take next to nothing of the new column, there is nothing to scale.
    replaced = matrix.covered & ((after > 1e-4 * before) | (before == 0))
    scales = np.divide(before, after, out=np.zeros_like(before), where=after > 0)
    return Replacement(species_of(channel), matrix.probabilities * replaced, replaced, np.where(replaced, scales, 1))


def _ranges(edges: Array, chosen: NDArray[np.bool_]) -> str:
    turns = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    return ", ".join(f"{edges[first]:.4g}–{edges[end]:.4g}" for first, end in turns) + " GeV"


def _coverage_notes(detector: Detector, replacements: dict[Channel, Replacement]) -> list[str]:
    sources, kept, total = Sources(detector), np.zeros(len(detector.sampling_centers)), 0.0
    for channel, replacement in replacements.items():
        selected = sources.unoscillated(channel) * (channel.post_efficiency @ channel.smearing.matrix)
        kept, total = kept + selected * ~replacement.replaced, total + selected.sum()
    if not kept.any():
        return []
    return [
        f"The experiment's own response stands at true energies of {_ranges(detector.sampling_edges, kept > 0)} "
        f"({kept.sum() / total:.1%} of the unoscillated events), which the new one does not cover."
    ]


def _is_coarser(kernel: Kernel, detector: Detector) -> bool:
    """Whether it is a matrix with a true bin that holds several of the experiment's true energies."""
    return (
        isinstance(kernel, MigrationMatrix) and np.histogram(detector.sampling_centers, kernel.true_edges)[0].max() > 1
    )


def _replacements(
    detector: Detector, response: Response, named: set[str]
) -> tuple[dict[Channel, Replacement], list[str]]:
    matrices: dict[tuple[Kernel, bool], MigrationMatrix] = {}
    replacements, missing = {}, set()
    defaults = default_channels(detector)
    for channel in detector.channels:
        own = response.kernels.get(f"#{channel.smearing.name}")
        if own is None and channel not in defaults and channel.name not in named:
            continue
        if (kernel := own or response.kernels.get(species_of(channel))) is None:
            missing.add(species_of(channel))
            continue
        key = kernel, channel.smearing.is_at_centers
        if key not in matrices:
            matrices[key] = kernel.on_grid(detector.sampling_edges, detector.bin_edges, key[1])
        replacements[channel] = _replacement(channel, matrices[key])
    notes = [f"The experiment's own response stands for {' and '.join(sorted(missing))}, which the new one lacks."]
    is_unfolded = any(_is_coarser(kernel, detector) for kernel, _ in matrices)
    return replacements, notes * bool(missing) + [_UNFOLDED] * is_unfolded + _coverage_notes(detector, replacements)


def with_response(experiment: Experiment, response: Response, channels: Sequence[str] = ()) -> Experiment:
    if experiment.origin is not None and experiment.origin.response.has_classes:
        raise InputError(f"{experiment.name} has event classes already. Swap the response into the original experiment")
    known = [channel for detector in experiment.detectors for channel in detector.channels]
    named = matching("channel", channels, (channel.name for channel in known))
    matching(
        "smearing", [name for name in response.kernels if name.startswith("#")], (each.smearing.name for each in known)
    )
    base = without_stale_data(experiment, "response")
    detectors, notes, parents = [], list(response.notes), dict(base.parent_rules)
    effects: dict[str, dict[RuleKey, tuple[Effect, ...]]] = {migration.name: {} for migration in response.migrations}
    is_any_replaced = False
    for index, detector in enumerate(base.detectors):
        replacements, own_notes = _replacements(detector, response, named)
        is_any_replaced |= any(each.replaced.any() for each in replacements.values())
        split = split_detector(detector, replacements, response)
        detectors.append(split.detector)
        notes += own_notes
        parents |= {(index, name): parent for name, parent in split.parents.items()}
        for (name, rule), terms in split.effects.items():
            effects[name][index, rule] = terms
    if not is_any_replaced:
        raise InputError(
            f"the response covers no true-energy column of any charged-current signal of {experiment.name}. "
            "Check that its energies are in GeV and span the experiment's, and that it has enough events"
        )
    swapped = replace(base, detectors=tuple(detectors), parent_rules=parents)
    variations = [remade(swapped, variation) for variation in base.variations]
    variations += [
        Variation(each.name, each.error, effects[each.name], is_class_migration=True)
        for each in response.migrations
        if effects[each.name]
    ]
    return replace(
        swapped,
        variations=tuple(variations),
        origin=Origin(experiment, response, tuple(channels)),
        provenance=base.provenance.including(response.provenance, response=response.provenance.settings),
    ).noting(*notes)
