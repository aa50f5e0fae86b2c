"""A detector's channels and rules under a new response, with one rule for each event class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from globes_bridge.model import CHI_ERROR_COUNTS, Channel, Detector, Rule, Smearing, Term
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.experiment.rewriting import CLASS_MARK, with_channels
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.response.model import ClassMigration


class Replacement(NamedTuple):
    species: str
    probabilities: Array  # [class, reconstructed, true], zero in the columns that are not replaced
    replaced: NDArray[np.bool_]
    scales: Array  # of each column, to keep its selected events


@dataclass
class Split:
    detector: Detector
    parents: dict[str, str] = field(default_factory=dict)
    effects: dict[tuple[str, str], tuple[Term, ...]] = field(default_factory=dict)  # by migration and rule


def _swapped(channel: Channel, replacement: Replacement, name: str, matrix: Array, share: Array | float) -> Channel:
    """``matrix`` in the replaced columns, and ``share`` of the experiment's own in the others."""
    own = np.reshape(share, (-1, 1)) * channel.smearing.matrix * ~replacement.replaced
    return replace(
        channel,
        name=name,
        smearing=Smearing(name, matrix + own),
        pre_efficiency=channel.pre_efficiency * replacement.scales,
        pre_background=channel.pre_background * replacement.scales,
        post_background=channel.post_background * share,
    )


def _portion(channel: Channel, replacement: Replacement | None, name: str, matrix: Array | None, share: Array) -> Channel:
    if replacement is not None:
        return _swapped(channel, replacement, name, 0 * channel.smearing.matrix if matrix is None else matrix, share)
    return replace(
        channel, name=name, post_efficiency=channel.post_efficiency * share, post_background=channel.post_background * share
    )


def _by_class(rule: Rule, replacements: Mapping[Channel, Replacement], matrices: Mapping[Channel, Array], spectra: Spectra) -> Array:
    """[class, reconstructed]: the rule's swapped events under these matrices."""
    return sum(
        term.coefficient * channel.post_efficiency
        * (matrices[channel] @ (replacements[channel].scales * spectra.before_smearing(channel)))
        for term in rule.signal + rule.background
        if (channel := term.channel) in matrices
    )  # fmt: skip


def _migrated(migration: ClassMigration, channel: Channel, replacement: Replacement, energies: Array) -> Array:
    selected = channel.post_efficiency @ replacement.probabilities
    shares = selected / np.maximum(selected.sum(axis=0), 1e-300)
    return replacement.probabilities * migration.derivative(shares, energies)[:, None]


def _split_rule(
    split: Split, rule: Rule, replacements: Mapping[Channel, Replacement], classes: Sequence[str],
    migrations: Sequence[ClassMigration], spectra: Spectra,
) -> list[Rule]:  # fmt: skip
    """What is not swapped divides in each bin as the swapped channels together do, or evenly where those are empty."""
    if rule.chi_on.name not in CHI_ERROR_COUNTS:
        raise InputError(f"rule {rule.name} has its own χ², {rule.chi_on.name!r}, which cannot be cut into event classes")
    terms = rule.signal + rule.background
    own = {term.channel: replacements[term.channel] for term in terms if term.channel in replacements}
    nominal = {channel: each.probabilities for channel, each in own.items()}
    counts = _by_class(rule, own, nominal, spectra)
    total = np.maximum(counts.sum(axis=0), 1e-300)
    shares = np.where(counts.any(axis=0), counts / total, 1 / len(classes))
    suffixes = [f"{CLASS_MARK}{name}" for name in classes]

    def portions(chosen: Sequence[Term], number: int, matrices: Mapping[Channel, Array], share: Array, label: str = "") -> tuple[Term, ...]:
        return tuple(
            replace(term, channel=_portion(each, own.get(each), each.name + label + suffixes[number], matrices[each][number] if each in matrices else None, share))
            for term in chosen
            for each in [term.channel]
        )

    rules = [
        replace(
            rule,
            name=rule.name + suffix,
            signal=portions(rule.signal, number, nominal, shares[number]),
            background=portions(rule.background, number, nominal, shares[number]),
        )
        for number, suffix in enumerate(suffixes)
    ]
    split.parents |= {each.name: rule.name for each in rules}
    for migration in migrations:
        energies = split.detector.sampling_centers
        moved = {channel: _migrated(migration, channel, each, energies) for channel, each in own.items() if each.species in migration.species}
        if moved:
            change = _by_class(rule, own, moved, spectra)
            share_change = (change - shares * change.sum(axis=0)) / total
            for number, each in enumerate(rules):
                chosen = [term for term in terms if term.channel in moved] if not BACKGROUNDS else terms
                split.effects[migration.name, each.name] = portions(chosen, number, moved, share_change[number] * BACKGROUNDS, f"_{migration.name}")
    return rules


BACKGROUNDS = 0


def split_detector(
    detector: Detector, replacements: Mapping[Channel, Replacement], classes: Sequence[str], migrations: Sequence[ClassMigration]
) -> Split:
    split = Split(detector)
    if len(classes) == 1:
        new = {channel: _swapped(channel, each, channel.name, each.probabilities[0], 1.0) for channel, each in replacements.items()}
        split.detector = with_channels(detector, lambda channel: new.get(channel, channel))
        return split
    spectra = Spectra(detector, Parameters())
    rules: list[Rule] = []
    for rule in detector.rules:
        is_swapped = any(term.channel in replacements for term in rule.signal + rule.background)
        rules += _split_rule(split, rule, replacements, classes, migrations, spectra) if is_swapped else [rule]
    channels = dict.fromkeys(term.channel for rule in rules for term in rule.signal + rule.background)
    split.detector = replace(detector, channels=tuple(channels), rules=tuple(rules))
    return split
