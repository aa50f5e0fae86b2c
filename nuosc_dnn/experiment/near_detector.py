"""A near detector: what it sees of a beam, and how far that can be trusted for the far detector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nuosc_dnn.experiment.dataset import CLASS_SHARES, Channel, Dataset, Sample, Statistic

Role = Literal["alone", "near", "other"]

DEFAULT_FLOOR = 0.02

_DISTANCE = 0.574  # km, as at DUNE
_MASS = 1.7e-3  # of the far detector's, as DUNE's 67 t of argon are of its 40 kt
_SHORTEST_BASELINE = 10.0  # km; a detector closer than this is a near detector already
_LOWEST_BEAM_ENERGY = 0.1  # GeV
_CLASS_FACTOR = 8.0  # by which the floor is higher for how the events divide among the classes
_FLOOR_WIDTH = 0.04  # of the median energy: the width of the bins for which the floor is given


@dataclass(frozen=True)
class NearDetector:
    """A near detector with a definition of its ``own``, or without one a copy of the far detector."""

    own: Dataset | None = None
    floor: float = DEFAULT_FLOOR


def _measures_the_beam(sample: Sample) -> bool:
    """Whether the rule's signal is there before any oscillation."""
    signal = [channel.process for channel in sample.channels if channel.is_signal]
    return sample.statistic.kind != "ignored" and bool(signal) and all(each.initial == each.final for each in signal)


def roles(datasets: Sequence[Dataset]) -> list[Role]:
    """The role of each detector of one definition. ``alone`` is a far detector whose beam has no near one."""
    in_beam = [len(each.cells.trajectories) == 1 and each.cells.edges[-1] > _LOWEST_BEAM_ENERGY for each in datasets]
    is_far = [each.cells.baseline > _SHORTEST_BASELINE for each in datasets]
    if all(is_far) or not any(is_far):
        return ["alone" if beam and far else "other" for beam, far in zip(in_beam, is_far, strict=True)]
    return ["near" if beam and not far else "other" for beam, far in zip(in_beam, is_far, strict=True)]


def derived_from(far: Dataset) -> Dataset | None:
    """A small copy of the far detector beside the source, with its disappearance rules; None if it has none.

    The definition's own systematics are those that a near detector leaves, so it does not share them.
    """

    def plain(channel: Channel) -> Channel:
        own = channel.migration
        if channel.is_signal:  # the far detector's efficiencies would put marks of their own on the energy scale
            own = replace(own, bin_efficiency=np.ones_like(own.bin_efficiency))
        return replace(channel, migration=own, modifiers=(), counts=0 * channel.counts)

    samples = tuple(
        replace(
            sample,
            channels=tuple(plain(each) for each in sample.channels if each.process.initial == each.process.final),
            statistic=Statistic(name="chiMultiExp"),
            statistic_off=Statistic(name="chiNoSysSpectrum"),
            data=None,
        )
        for sample in far.samples
        if _measures_the_beam(sample)
    )
    if not samples:
        return None
    near = replace(far, samples=samples, idle_channels=()).moved(_DISTANCE).scaled(lambda _: _MASS)
    return replace(near, cells=replace(near.cells, is_near=True))


def _total(classes: Sequence[Sample]) -> Sample:
    """All classes of a rule as one sample. What only moves events among them cannot change it."""

    def plain(channel: Channel) -> Channel:
        return replace(channel, modifiers=tuple(each for each in channel.modifiers if each.source != CLASS_SHARES))

    channels = tuple(plain(channel) for sample in classes for channel in sample.channels)
    return replace(classes[0], channels=channels, event_class="total", data=None)


def with_floor(dataset: Dataset, floor: float) -> Dataset:
    """Limit how well a near detector's bins are known: to the fraction ``floor`` at best, at any exposure.

    Narrow bins share one such floor.

    That stands for all that differs between the near and the far detector. A rule with classes gets one more sample,
    their total, which has this floor. The classes themselves count for little: a simulation does not give their fine
    structure well enough for it to calibrate the energy.
    """
    samples = []
    for classes in dataset.rules().values():
        channels = (
            each for sample in classes for each in sample.channels if each.process.initial == each.process.final
        )
        events, edges = sum((each.unoscillated for each in channels), np.zeros(len(classes[0]))), classes[0].edges
        median = np.interp(events.sum() / 2, np.append(0, events.cumsum()), edges)
        saturation = events * floor**2 / np.minimum(np.diff(edges) / (_FLOOR_WIDTH * median), 1)
        if len(classes) > 1:
            # The total gives up what the classes get, so that classes without meaning add nothing.
            samples.append(replace(_total(classes), saturation=saturation / (1 - _CLASS_FACTOR**-2)))
            saturation = saturation * _CLASS_FACTOR**2
        samples += (replace(sample, saturation=saturation) for sample in classes)
    return replace(dataset, samples=tuple(samples))
