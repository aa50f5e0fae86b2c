"""One detector as the user has set it up, from which its dataset follows."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import Binning, Swap, binnings
from nuosc_dnn.experiment.dataset import Channel, Dataset, Modifier, Sample, Statistic
from nuosc_dnn.experiment.grid import refined
from nuosc_dnn.experiment.swap import swapped
from nuosc_dnn.experiment.systematics import Systematic, with_systematic
from nuosc_dnn.response.counted import Counted

_KNOT = re.compile(r"(.*?)(\[\d+\])?")
_DETECTOR_NUMBER = re.compile(r"^\d+:")


@dataclass(frozen=True, eq=False)
class Setup:
    """The dataset as it was defined, and the changes that were asked for.

    The changes are always applied in the order of these fields, so the order in which they were asked for cannot
    matter. ``fineness`` is that of the true-energy grid, where 0 keeps the definition's own.
    """

    own: Dataset
    fineness: float = 0.0
    swaps: tuple[Swap, ...] = ()
    systematics: tuple[Systematic, ...] = ()
    data: Mapping[str, Array] = field(default_factory=dict)

    @property
    def identity(self) -> Hashable:
        """Equal for setups that have the same model."""
        return self.own, self.fineness, self.swaps, self.systematics

    @cached_property
    def binnings(self) -> tuple[Mapping[str, Binning], ...]:
        return tuple(binnings(self.own, swap) for swap in self.swaps)

    def _swapped(
        self, dataset: Dataset, swaps: tuple[Swap, ...], analysed: Mapping[str, Binning] | None
    ) -> tuple[Dataset, bool]:
        is_replaced = False
        for swap, own in zip(swaps, self.binnings, strict=True):
            used = own if analysed is None or swap is not swaps[-1] else analysed
            dataset, is_replaced = swapped(dataset, swap, self.own.cells.edges, own, used)
        return dataset, is_replaced

    @cached_property
    def _nominal(self) -> tuple[Dataset, bool]:
        return self._swapped(refined(self.own, self.fineness), self.swaps, None)

    @property
    def takes_last_response(self) -> bool:
        """Whether the last response that was swapped in covers any of this detector's true cells."""
        return self._nominal[1]

    @cached_property
    def _modelled(self) -> Dataset:
        return reduce(with_systematic, self.systematics, self._nominal[0])

    @cached_property
    def dataset(self) -> Dataset:
        return self._modelled.with_samples(lambda sample: replace(sample, data=self.data.get(sample.name, sample.data)))

    def as_analysed_by(self, model: "Setup") -> Dataset:
        """This detector's events in the model's bins. A difference of their energy scales is not calibrated away."""
        analysed = {rule: binning for found in model.binnings for rule, binning in found.items()}
        return self._swapped(refined(self.own, model.fineness), self.swaps, analysed)[0]

    def sketch(self, fineness: float = 0.0, group: int | None = None) -> Dataset:
        """The nominal expectation alone, on a grid of this fineness, and with one group's Monte Carlo noise or none."""
        swaps = tuple(
            replace(
                swap, response=swap.response.with_kernels(lambda each: each if group is None else each.replica(group))
            )
            for swap in self.swaps
        )
        # The calibration has noise too, unless the events are so many that they are counted straight into the bins.
        is_counted = any(isinstance(each, Counted) for swap in swaps for each in swap.response.kernels.values())
        source = self if group is None or is_counted else replace(self, swaps=swaps)
        return source._swapped(refined(self.own, fineness), swaps, None)[0]

    def with_data(self, counts: Mapping[str, Array]) -> "Setup":
        changed = replace(self, data={**self.data, **counts})
        vars(changed)["_modelled"] = self._modelled  # data do not change the model, which can take a second to build
        return changed

    def without_data(self) -> "Setup":
        return replace(self, own=self.own.with_samples(lambda sample: replace(sample, data=None)), data={})

    @property
    def systematic_names(self) -> set[str]:
        """Of the systematics that detectors can share: the definition's sys() blocks, and those that were added."""
        listed = (each for channel in self.own.channels() for each in channel.modifiers if each.definition)
        return {split_knot(each.parameter.name)[0] for each in listed} | {each.name for each in self.systematics}

    def renamed(self, number: int, names: Mapping[str, str]) -> "Setup":
        """As detector ``number`` of several. ``names`` gives new names to systematics that detectors can share."""

        def own(parameter: Parameter) -> Parameter:
            return replace(parameter, name=f"{number}:{_DETECTOR_NUMBER.sub('', parameter.name)}")

        def modifier(each: Modifier) -> Modifier:
            name, knot = split_knot(each.parameter.name)
            shared = replace(each.parameter, name=names.get(name, name) + knot)
            return replace(each, parameter=shared if each.definition else own(each.parameter))

        def statistic(each: Statistic) -> Statistic:
            return replace(each, parameters=tuple(map(own, each.parameters)))

        def channel(_: Sample, each: Channel) -> Channel:
            return replace(each, modifiers=tuple(map(modifier, each.modifiers)))

        dataset = self.own.with_channels(channel).with_samples(
            lambda each: replace(each, statistic=statistic(each.statistic), statistic_off=statistic(each.statistic_off))
        )
        added = tuple(each.model_copy(update={"name": names.get(each.name, each.name)}) for each in self.systematics)
        return replace(self, own=dataset, systematics=added)


def split_knot(name: str) -> tuple[str, str]:
    """From a parameter such as ``flux[2]`` to its systematic and its knot."""
    found = _KNOT.fullmatch(name)
    assert found
    return found[1], found[2] or ""
