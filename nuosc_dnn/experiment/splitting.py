"""A detector's channels and rules under a new response, with one rule for each event class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from globes_bridge.model import CHI_ERROR_COUNTS, Channel, Detector, Rule, Smearing, Term
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.model import Effect
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.experiment.rewriting import CLASS_MARK, with_channels
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.response.model import ClassMigration, Response


class Replacement(NamedTuple):
    species: str
    probabilities: Array  # [class, reconstructed, true], zero in the columns that are not replaced
    replaced: NDArray[np.bool_]
    scales: Array  # of each column, to keep its selected events


class Split(NamedTuple):
    detector: Detector
    parents: dict[str, str]  # of each class's rule
    effects: dict[tuple[str, str], tuple[Effect, ...]]  # by migration and rule


def _portion(channel: Channel, replacement: Replacement | None, number: int, share: Array, suffix: str) -> Channel:
    """The channel's events in one class. What the response does not describe is there with ``share`` of each bin."""
    name, background = channel.name + suffix, share * channel.post_background
    if replacement is None:
        return replace(channel, name=name, post_efficiency=share * channel.post_efficiency, post_background=background)
    matrix = replacement.probabilities[number] + np.outer(share, ~replacement.replaced) * channel.smearing.matrix
    return replace(
        channel,
        name=name,
        smearing=Smearing(name, matrix, channel.smearing.is_at_centers),
        pre_efficiency=channel.pre_efficiency * replacement.scales,
        pre_background=channel.pre_background * replacement.scales,
        post_background=background,
    )


def _shares(counts: Array) -> Array:
    """Of each class in each bin; even in an empty bin."""
    total = counts.sum(axis=0)
    return np.divide(counts, total, out=np.full_like(counts, 1 / len(counts)), where=total > 0)


def _class_rules(
    rule: Rule, replacements: Mapping[Channel, Replacement], classes: Sequence[str], spectra: Spectra
) -> Iterator[Rule]:
    """What is not swapped divides in each bin as the swapped channels together do."""
    if rule.chi_on.name not in CHI_ERROR_COUNTS:
        raise InputError(f"rule {rule.name} has its own χ², {rule.chi_on.name!r}, and cannot be cut into event classes")
    swapped = [
        (term, replacements[term.channel]) for term in rule.signal + rule.background if term.channel in replacements
    ]
    counts = [
        term.coefficient
        * term.channel.post_efficiency
        * (new.probabilities @ (new.scales * spectra.before_smearing(term.channel)))
        for term, new in swapped
    ]
    for number, (name, share) in enumerate(zip(classes, _shares(np.sum(counts, axis=0)), strict=True)):
        suffix = CLASS_MARK + name
        signal, background = (
            tuple(
                replace(term, channel=_portion(term.channel, replacements.get(term.channel), number, share, suffix))
                for term in terms
            )
            for terms in (rule.signal, rule.background)
        )
        yield replace(rule, name=rule.name + suffix, signal=signal, background=background)


def _migration_effects(
    parent: Rule,
    rules: Sequence[Rule],
    replacements: Mapping[Channel, Replacement],
    migrations: Sequence[ClassMigration],
    spectra: Spectra,
    energies: Array,
) -> Iterator[tuple[tuple[str, str], tuple[Effect, ...]]]:
    # For each swapped term of the parent: its species, its term in each class, and its events as [class, bin].
    swapped: list[tuple[str, Sequence[Term], Array]] = [
        (replacements[whole.channel].species, parts, np.array([spectra.total([part]) for part in parts]))
        for whole, *parts in zip(*(rule.signal + rule.background for rule in (parent, *rules)), strict=True)
        if whole.channel in replacements
    ]
    for migration in migrations:
        if moved := [(parts, counts) for species, parts, counts in swapped if species in migration.species]:
            shapes = migration.derivative(_shares(np.sum([counts for _, counts in moved], axis=0)), energies)
            for number, rule in enumerate(rules):
                terms = (parts[number] for parts, _ in moved)
                yield (
                    (migration.name, rule.name),
                    tuple(Effect(term.coefficient, term.channel, shape=shapes[number]) for term in terms),
                )


def split_detector(detector: Detector, replacements: Mapping[Channel, Replacement], response: Response) -> Split:
    if not response.has_classes:
        whole = np.ones(len(detector.bin_centers))
        new = {channel: _portion(channel, each, 0, whole, "") for channel, each in replacements.items()}
        return Split(with_channels(detector, lambda channel: new.get(channel, channel)), {}, {})
    # The division is made at the default truth and then frozen, so that it cannot carry what the fit is to find.
    spectra = Spectra(detector, Parameters())
    rules: list[Rule] = []
    parents: dict[str, str] = {}
    effects: dict[tuple[str, str], tuple[Effect, ...]] = {}
    for rule in detector.rules:
        if not any(term.channel in replacements for term in rule.signal + rule.background):
            rules.append(rule)
            continue
        classed = list(_class_rules(rule, replacements, response.classes, spectra))
        rules += classed
        parents |= {each.name: rule.name for each in classed}
        effects |= dict(
            _migration_effects(rule, classed, replacements, response.migrations, spectra, detector.bin_centers)
        )
    channels = dict.fromkeys(term.channel for rule in rules for term in rule.signal + rule.background)
    return Split(replace(detector, channels=tuple(channels), rules=tuple(rules)), parents, effects)
