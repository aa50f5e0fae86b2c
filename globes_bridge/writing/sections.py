"""Detectors cut to the size that GLoBES takes."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from globes_bridge.errors import AedlError
from globes_bridge.model import Channel, Detector, Rule, Smearing

# GLoBES's limits on one experiment.
MOST_BLOCKS = 64  # of channels, of rules, and of smearing matrices
MOST_TERMS = 63  # in a signal or a background
MOST_TABLES = 31  # of fluxes, and of cross sections
MOST_SYSTEMATICS = 128
MOST_DETECTORS = 300
_WAY_OUT = "Use fewer event classes or systematics"


def channels_of(rules: Iterable[Rule]) -> list[Channel]:
    return list(dict.fromkeys(term.channel for rule in rules for term in (*rule.signal, *rule.background)))


def smearings_of(channels: Iterable[Channel]) -> list[Smearing]:
    return list(dict.fromkeys(channel.smearing for channel in channels))


def _merged(rules: tuple[Rule, ...]) -> list[Rule]:
    """The same rules, in which equal matrices, and equal channels, are one object."""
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
    """The detector itself or, if it is too large, its rules in order over several copies of it."""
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
