"""One detector as the user has set it up, from which its dataset follows."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.atmospheric import Atmosphere
from nuosc_dnn.experiment.binning import Binning, Swap, binnings
from nuosc_dnn.experiment.dataset import Beam, Channel, Dataset, Modifier, Sample, Statistic
from nuosc_dnn.experiment.grid import refined
from nuosc_dnn.experiment.near_detector import NearDetector, Role, derived_from, with_floor
from nuosc_dnn.experiment.sky import Detail, over_the_sky, with_angle_errors
from nuosc_dnn.experiment.swap import swapped
from nuosc_dnn.experiment.systematics import Systematic, with_systematic
from nuosc_dnn.experiment.uncertainty import with_differences, without_noise
from nuosc_dnn.response.generators import GeneratorUncertainty
from nuosc_dnn.response.model import SPECIES, Pointing, Response

DEFAULT_SPECTRUM_ERROR = 0.05
NEAR_MARK = "near:"  # before the name of a near detector's sample

_KNOT = re.compile(r"(.*?)(\[\d+\])?")
_DETECTOR_NUMBER = re.compile(r"^\d+:")


@dataclass(frozen=True, eq=False)
class Setup:
    """The dataset as it was defined, and the changes that were asked for.

    The changes are always applied in the order of these fields, so the order in which they were asked for cannot
    matter. ``fineness`` is that of the true-energy grid, where 0 keeps the definition's own.

    A response that is uncertain among generators brings an uncertain spectrum and a near detector with it. For a
    response without such an uncertainty, another's can ``stand_in``. ``suffix`` ends the names of all their parameters.

    With an ``atmosphere``, ``own`` is summed over all directions, and the zenith axis is added last of all. The
    ``own_directions`` then hold wherever no response brings any.
    """

    own: Dataset
    fineness: float = 0.0
    swaps: tuple[Swap, ...] = ()
    systematics: tuple[Systematic, ...] = ()
    stand_in: GeneratorUncertainty | None = None
    near_detector: NearDetector | None = None
    data: Mapping[str, Array] = field(default_factory=dict)
    role: Role = "other"
    suffix: str = ""
    atmosphere: Atmosphere | None = None
    own_directions: Mapping[str, Pointing] = field(default_factory=dict)

    @property
    def identity(self) -> Hashable:
        """Equal for setups that have the same model."""
        return self.own, self.fineness, self.swaps, self.systematics, self.uncertainty, self.near_detector, self.suffix

    @property
    def uncertainty(self) -> GeneratorUncertainty | None:
        own = (swap.response.uncertainty for swap in reversed(self.swaps) if not swap.is_known)
        return next(filter(None, own), self.stand_in)

    @cached_property
    def binnings(self) -> tuple[Mapping[str, Binning], ...]:
        return tuple(binnings(self.own, swap) for swap in self.swaps)

    def with_swap(self, swap: Swap) -> "Setup":
        """A copy with one more response. It replaces an atmospheric detector's own if it covers all of the signal."""
        if self.atmosphere is None:
            return replace(self, swaps=(*self.swaps, swap))
        response = swap.response.atmospheric or swap.response
        if response.simulation and not response.simulation.atmospheric:
            raise InputError(
                "this response was simulated for a beam, whose direction it knows. For an atmospheric experiment, make "
                "it with atmospheric=True; a plugin must take that option and pass it to response_from_estimator"
            )
        edges, kernels = self.own.cells.edges, response.kernels
        is_whole = all(
            each in kernels and kernels[each].on_grid(edges, edges[[0, -1]]).covered.all() for each in SPECIES
        )
        kept = (each for each in self.swaps if not (each.is_own and is_whole))
        return replace(self, swaps=(*kept, replace(swap, response=response)))

    def with_own_response(self, response: Response) -> "Setup":
        """A copy of an atmospheric detector, with this as the response that it has unless another is swapped in."""
        others = (each for each in self.swaps if not each.is_own)
        is_known = any(each.is_own and each.is_known for each in self.swaps)
        changed = replace(
            self, swaps=(Swap(response, is_known=is_known, is_own=True),), own_directions=response.directions
        )
        return reduce(Setup.with_swap, others, changed)

    def _refined(self, fineness: float) -> Dataset:
        if self.atmosphere:
            return self.atmosphere.regridded(self.own, fineness)
        return refined(without_noise(self.own) if self.stand_in else self.own, fineness)

    def _with_zenith(self, dataset: Dataset, fineness: float, detail: Detail) -> Dataset:
        if self.atmosphere is None:
            return dataset
        last = {name: swap.response.directions.get(name) for swap in self.swaps for name in swap.response.kernels}
        directions = {name: each for name, each in last.items() if each and not self.swaps[-1].response.samples}
        return over_the_sky(dataset, self.atmosphere, fineness, directions, self.own_directions, detail)

    def _swapped(
        self, dataset: Dataset, swaps: tuple[Swap, ...], analysed: Mapping[str, Binning] | None
    ) -> tuple[Dataset, bool]:
        is_replaced = False
        for swap, own in zip(swaps, self.binnings, strict=True):
            used = own if analysed is None or swap is not swaps[-1] else analysed
            dataset, is_replaced = swapped(dataset, swap, self.own.cells.edges, own, used)
        return dataset, is_replaced

    @property
    def _has_floor(self) -> bool:
        return self.role == "near" and bool(self.near_detector or self.uncertainty)

    def _with_any_floor(self, dataset: Dataset) -> Dataset:
        return with_floor(dataset, (self.near_detector or NearDetector()).floor) if self._has_floor else dataset

    @cached_property
    def _nominal(self) -> tuple[Dataset, bool]:
        return self._swapped(self._refined(self.fineness), self.swaps, None)

    @cached_property
    def nominal(self) -> Dataset:
        """The dataset with its responses, and without the data or the systematics that were added."""
        return self._with_zenith(self._nominal[0], self.fineness, "nominal")

    @property
    def along_energy(self) -> Dataset:
        """The nominal dataset with the energy as its only axis."""
        return self._nominal[0]

    @property
    def takes_last_response(self) -> bool:
        """Whether the last response that was swapped in covers any of this detector's true cells."""
        return self._nominal[1]

    @cached_property
    def _modelled(self) -> Dataset:
        dataset, systematics = self._nominal[0], self.systematics
        if self.uncertainty:
            dataset = with_differences(dataset, self.uncertainty.differences, self.suffix)
            dataset = with_angle_errors(dataset, self.suffix) if self.atmosphere else dataset
            if not any(each.kind == "spectrum" for each in systematics):
                systematics += (
                    Systematic(kind="spectrum", error=DEFAULT_SPECTRUM_ERROR, name="spectrum" + self.suffix),
                )
        dataset = self._with_any_floor(reduce(with_systematic, systematics, dataset))
        return self._with_zenith(dataset, self.fineness, "whole")

    @cached_property
    def near(self) -> "Setup | None":
        """The near detector that goes with this one, if there is any. It has the same estimator and classes."""
        wanted = self.near_detector or (NearDetector() if self.uncertainty and self.role == "alone" else None)
        if wanted is None or self.role == "near" or (own := wanted.own or derived_from(self.own)) is None:
            return None
        # An error on the far detector's rates is what a near detector leaves, whereas one on the energy acts in both.
        shared = tuple(each for each in self.systematics if each.kind not in ("normalisation", "tilt"))
        data = {name.removeprefix(NEAR_MARK): each for name, each in self.data.items() if name.startswith(NEAR_MARK)}
        return replace(self, own=own, systematics=shared, near_detector=wanted, data=data, role="near")

    @cached_property
    def dataset(self) -> Dataset:
        return self._modelled.with_samples(lambda sample: replace(sample, data=self.data.get(sample.name, sample.data)))

    def as_analysed_by(self, model: "Setup") -> Dataset:
        """This detector's events in the model's bins. A difference of their energy scales is not calibrated away."""
        analysed = {rule: binning for found in model.binnings for rule, binning in found.items()}
        dataset = model._with_any_floor(self._swapped(self._refined(model.fineness), self.swaps, analysed)[0])
        return self._with_zenith(dataset, model.fineness, "nominal")

    def with_noise(self, group: int | None) -> "Setup":
        """A copy with one group's Monte Carlo noise added to the responses, or with none."""
        if group is None:
            return self
        return replace(self, swaps=tuple(replace(each, response=each.response.replica(group)) for each in self.swaps))

    def sketch(self, fineness: float = 0.0) -> Dataset:
        """The nominal expectation alone, on a grid of this fineness. It is far quicker to make than the ``dataset``."""
        dataset = self._with_any_floor(self._swapped(self._refined(fineness), self._known_swaps, None)[0])
        return self._with_zenith(dataset, fineness, "sketch")

    @property
    def _known_swaps(self) -> tuple[Swap, ...]:
        return tuple(replace(swap, is_known=True) for swap in self.swaps)

    @property
    def sketch_identity(self) -> Hashable:
        """Equal for setups that have the same sketches."""
        return self.own, self.fineness, self._known_swaps, self.stand_in is None, self._has_floor

    def with_data(self, counts: Mapping[str, Array]) -> "Setup":
        changed = replace(self, data={**self.data, **counts})
        # Data do not change the model, which can take a second to build.
        for before, after in ((self, changed), (self.near, changed.near)):
            if before and after:
                vars(after)["_modelled"] = before._modelled
        return changed

    def scaled(self, factor: Callable[[Beam], float]) -> "Setup":
        near = self.near_detector
        return replace(
            self,
            own=self.own.scaled(factor),
            near_detector=near and replace(near, own=near.own and near.own.scaled(factor)),
        )

    def without_data(self) -> "Setup":
        return replace(self, own=self.own.with_samples(lambda sample: replace(sample, data=None)), data={})

    @property
    def systematic_names(self) -> set[str]:
        """The names of the systematics that detectors can share: sys() blocks, and those that the user added."""
        listed = (each for channel in self.own.channels() for each in channel.modifiers if each.definition)
        return {split_knot(each.parameter.name)[0] for each in listed} | {each.name for each in self.systematics}

    def renamed(self, number: int | str, names: Mapping[str, str]) -> "Setup":
        """A copy for use as detector ``number`` of several, so that its parameters do not clash with theirs.

        ``names`` gives new names to the systematics that detectors can share.
        """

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
    """Split a parameter's name, such as ``flux[2]``, into its systematic and its knot."""
    found = _KNOT.fullmatch(name)
    assert found
    return found[1], found[2] or ""
