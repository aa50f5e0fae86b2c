"""Changing every term of an experiment alike, and picking rules and channels by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, TypeVar

import numpy as np

from globes_bridge.model import Channel, Detector, Rule, Term
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.experiment.model import Experiment

CLASS_MARK = "__"  # between the name of a rule or channel and the name of its event class

AnyTerm = TypeVar("AnyTerm", bound=Term)


def map_rules(experiment: Experiment, change: Callable[[int, Rule], Rule]) -> Experiment:
    detectors = (
        replace(detector, rules=tuple(change(index, rule) for rule in detector.rules))
        for index, detector in enumerate(experiment.detectors)
    )
    return replace(experiment, detectors=tuple(detectors))


def map_terms(experiment: Experiment, changes: Callable[[Term], dict[str, Any]]) -> Experiment:
    """``changes`` gives the fields to replace in a term."""

    def changed(terms: Iterable[AnyTerm]) -> tuple[AnyTerm, ...]:
        return tuple(replace(term, **changes(term)) for term in terms)

    variations = tuple(
        replace(variation, effects={key: changed(terms) for key, terms in variation.effects.items()})
        for variation in experiment.variations
    )
    return map_rules(
        replace(experiment, variations=variations),
        lambda _, rule: replace(rule, signal=changed(rule.signal), background=changed(rule.background)),
    )


def map_channels(experiment: Experiment, change: Callable[[Channel], Channel]) -> Experiment:
    once = cache(change)

    def relisted(detector: Detector) -> Detector:
        return replace(detector, channels=tuple(map(once, detector.channels)))

    changed = map_terms(experiment, lambda term: {"channel": once(term.channel)})
    return replace(changed, detectors=tuple(map(relisted, changed.detectors)))


def with_doubled_sampling(experiment: Experiment) -> Experiment:
    """Each true-energy column cut in two, both halves with its smearing and its efficiency."""

    def doubled(channel: Channel) -> Channel:
        return replace(
            channel,
            smearing=replace(channel.smearing, matrix=channel.smearing.matrix.repeat(2, axis=1)),
            pre_efficiency=channel.pre_efficiency.repeat(2),
            pre_background=channel.pre_background.repeat(2) / 2,
        )

    changed = map_channels(experiment, doubled)
    detectors = (
        replace(each, sampling_edges=np.sort([*each.sampling_edges, *each.sampling_centers]), sampling_widths=None)
        for each in changed.detectors
    )
    return replace(changed, detectors=tuple(detectors))


def with_channels(detector: Detector, change: Callable[[Channel], Channel]) -> Detector:
    def changed(terms: Iterable[Term]) -> tuple[Term, ...]:
        return tuple(replace(term, channel=change(term.channel)) for term in terms)

    rules = (replace(rule, signal=changed(rule.signal), background=changed(rule.background)) for rule in detector.rules)
    return replace(detector, channels=tuple(map(change, detector.channels)), rules=tuple(rules))


def matching(kind: str, patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    """The names that any pattern picks; a name also picks its event classes. A pattern that picks none is refused."""
    known, picked = set(names), set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        bare = pattern.removeprefix("#")
        found = {
            name for name in known if any(fnmatchcase(each, bare) for each in (name, name.rsplit(CLASS_MARK, 1)[0]))
        }
        if not found:
            raise unknown_name(kind, pattern, known)
        picked |= found
    return picked
