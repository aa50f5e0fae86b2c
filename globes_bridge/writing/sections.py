"""Splitting a detector that is past GLoBES's limits into several sections that are within them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from globes_bridge.errors import AedlError
from globes_bridge.model import Channel, Detector, Rule, Smearing

# GLoBES's limits on one experiment.
MOST_BLOCKS = 64  # this many channels, as many rules, and as many smearing matrices
MOST_TERMS = 63  # in a signal or a background
MOST_TABLES = 31  # this many fluxes, and as many cross sections
MOST_SYSTEMATICS = 128
MOST_DETECTORS = 300
_WAY_OUT = "Use fewer event classes or systematics"


def channels_of(rules: Iterable[Rule]) -> list[Channel]:
    return list(dict.fromkeys(term.channel for rule in rules for term in (*rule.signal, *rule.background)))


def smearings_of(channels: Iterable[Channel]) -> list[Smearing]:
    return list(dict.fromkeys(channel.smearing for channel in channels))


def _merged(rules: tuple[Rule, ...]) -> list[Rule]:
    """Give the same rules, with equal matrices and equal channels merged, so that fewer blocks are needed."""
    smearings: dict[bytes, Smearing] = {}
    channels: dict[Hashable, Channel] = {}
    first: dict[Channel, Channel] = {}
    for channel in channels_of(rules):
        smearing = smearings.setdefault(channel.smearing.matrix.tobytes(), channel.smearing)
        key = (channel.source, smearing, channel.post_efficiency.tobytes(), channel.post_background.tobytes())
        first[channel] = channels.setdefault(key, replace(channel, smearing=smearing))
    return [
        replace(
            rule,
            signal=tuple(replace(term, channel=first[term.channel]) for term in rule.signal),
            background=tuple(replace(term, channel=first[term.channel]) for term in rule.background),
        )
        for rule in rules
    ]


def sections(detector: Detector) -> Iterator[Detector]:
    """Give the detector itself or, if it is too large, several copies of it that each have some of its rules."""
    channels = tuple(dict.fromkeys([*detector.channels, *channels_of(detector.rules)]))
    for rule in detector.rules:
        if (terms := max(len(rule.signal), len(rule.background))) > MOST_TERMS:
            raise AedlError(
                f"rule {rule.name!r} needs {terms} terms in one sum, and GLoBES takes {MOST_TERMS}. {_WAY_OUT}"
            )
    if max(len(channels), len(detector.rules)) <= MOST_BLOCKS:
        yield replace(detector, channels=channels)
        return
    groups: list[list[Rule]] = [[]]
    for rule in _merged(detector.rules):
        if (needed := len(channels_of([rule]))) > MOST_BLOCKS:
            raise AedlError(f"rule {rule.name!r} needs {needed} channels, and GLoBES takes {MOST_BLOCKS}. {_WAY_OUT}")
        if len(groups[-1]) == MOST_BLOCKS or len(channels_of([*groups[-1], rule])) > MOST_BLOCKS:
            groups.append([])
        groups[-1].append(rule)
    for group in groups:
        yield replace(detector, channels=tuple(channels_of(group)), rules=tuple(group))
