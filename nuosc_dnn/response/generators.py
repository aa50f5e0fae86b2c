"""The uncertainty of a response, sized from how it differs among generators.

In each of a few ranges of true energy, a generator gives each class a share of the events, an energy scale, and a
width below and above the median. The differences between generators are taken apart into simple patterns, and each
pattern becomes a nuisance parameter whose prior covers the largest difference that was seen.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

Kind = Literal["share", "scale", "lower_width", "upper_width"]

KINDS: tuple[Kind, ...] = ("share", "scale", "lower_width", "upper_width")
RANGES = np.array([0.5, 1.0, 1.8, 3.2, 8.0])  # GeV
QUANTILES = np.array([0.07, 0.5, 0.93])

# A few generators understate how far another may lie, so a common prior is this many times their largest difference.
MARGIN = 1.5
# Generators that differ can still agree in one pattern by chance. So each has a least size, for a constant, a slope
# and a bend in the energy. A pattern with fewer numbers has fewer shapes.
LEAST = {
    "scale": (0.03, 0.03, 0.025, 0.05, 0.05),
    "scale_by_sign": (0.01, 0.0),
    "lower_width": (0.15, 0.15, 0.1),
    "lower_width_by_sign": (0.0,),
    "upper_width": (0.15, 0.15, 0.1),
    "upper_width_by_sign": (0.0,),
    "nue_scale": (0.005,),
    "nue_scale_by_sign": (0.0,),
    "nue_lower_width": (0.0,),
    "nue_upper_width": (0.0,),
}
LEAST_IN_A_CLASS = {
    "share": (0.1, 0.1),
    "nue_share": (0.0,),
    "scale": (0.015, 0.0),
    "lower_width": (0.0,),
    "upper_width": (0.0,),
}
_SIGNIFICANCE = 2.0  # standard errors of the sampling noise, below which a difference does not count
_DISTINCT = 3.0  # the same for all differences together
_NOISE = 1.15  # the mean square of a pull whose error comes from 16 groups
_PIVOT, _REACH = 2.0, 1.5
_LOW, _HIGH = 0.9, 7.0  # GeV
_ORDER_NAMES = ("", "_slope", "_bend", "_high", "_low")
_FITTED = 3  # of the shapes; too few events lie beyond the ranges to size the others

# The factors of νe, ν̄e, νμ and ν̄μ.
_EVERY, _BY_SIGN = (1.0, 1.0, 1.0, 1.0), (1.0, -1.0, 1.0, -1.0)
_NU, _NUBAR = (1.0, 0.0, 1.0, 0.0), (0.0, 1.0, 0.0, 1.0)
_ELECTRON = np.array([1.0, 1.0, 0.0, 0.0])


def energy_shape(order: int, energies: Array) -> Array:
    """A constant, a slope or a bend in ln E, each of a size near 1 over a beam's energies; or a step beyond them."""
    logarithms = np.log(np.maximum(energies, 1e-9))
    along = np.tanh((logarithms - np.log(_PIVOT)) / _REACH) * _REACH
    high, low = ((1 + np.tanh(side * (logarithms - np.log(end)) / 0.3)) / 2 for side, end in ((1, _HIGH), (-1, _LOW)))
    return (np.ones_like(along), along, 2 * along**2 - 1, high, low)[order]


@dataclass(frozen=True)
class Difference:
    """One nuisance parameter: a pattern in which generators differ, and its ``size`` at 1σ.

    It changes the logarithm of its ``kind`` by size × the ``species``' factor × ``energy_shape(order)``, in one event
    class or, without one, in all of them. The factors are those of νe, ν̄e, νμ and ν̄μ.
    """

    name: str
    kind: Kind
    size: float
    species: tuple[float, ...]
    order: int = 0
    event_class: str = ""


def _coefficients(differences: Array, variances: Array, orders: int) -> tuple[Array, Array]:
    """Fit the energy shapes to the last axis of ``differences``. Returns their coefficients, and those's variances."""
    shapes = np.array([energy_shape(order, np.sqrt(RANGES[1:] * RANGES[:-1])) for order in range(orders)])
    is_known = np.isfinite(differences) & np.isfinite(variances)
    weights = np.where(is_known, 1.0, 0.0)
    normal = np.einsum("ir,...r,jr->...ij", shapes, weights, shapes)
    solver = np.linalg.pinv(normal) @ shapes * weights[..., None, :]
    found, noise = (
        np.einsum("...ir,...r->...i", solver**power, np.where(is_known, each, 0))
        for power, each in ((1, differences), (2, variances))
    )
    return np.where(is_known.sum(axis=-1, keepdims=True) > np.arange(orders), found, np.nan), noise


def _size(values: Array, variances: Array, weights: Array | float = 1.0) -> float:
    """The largest root mean square of any generator, which is the first axis, as far as it is more than noise."""
    weights = np.where(np.isfinite(values), weights, 0.0).reshape(len(values), -1)
    values, variances = (np.nan_to_num(each).reshape(weights.shape) for each in (values, variances))
    weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    excess = (weights * (values**2 - variances)).sum(axis=1)
    scatter = np.sqrt((2 * (weights * variances) ** 2).sum(axis=1))
    return float(np.sqrt(np.where(excess > _SIGNIFICANCE * scatter, excess, 0.0).max()))


def _mean(values: Array, variances: Array, factors: Sequence[float]) -> tuple[Array, Array]:
    """The mean over neutrinos and antineutrinos, which are the second axis, each times its factor.

    If one of them is missing, the mean is that of the other.
    """
    known = np.isfinite(values)
    count = np.where(known.all(axis=1) | (min(factors) > 0), known.sum(axis=1), 0)
    total = np.einsum("gs...,s->g...", np.where(known, values, 0), factors)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(count > 0, total / count, np.nan), np.where(known, variances, 0).sum(axis=1) / count**2


def _common(label: str, kind: Kind, values: Array, variances: Array, flavours: Array) -> Iterator[Difference]:
    """The patterns that all classes share. ``values`` are [generator, sign, range]."""
    for name, signs in ((label, _EVERY), (f"{label}_by_sign", _BY_SIGN)):
        if name in LEAST:
            found, noise = _coefficients(values, variances, min(len(LEAST[name]), _FITTED))
            for order, least in enumerate(LEAST[name]):
                size = _size(*_mean(found[..., order], noise[..., order], signs[:2])) if order < _FITTED else 0.0
                size *= MARGIN if name == kind else 1
                yield Difference(
                    name + _ORDER_NAMES[order], kind, max(size, least), tuple((flavours * signs).tolist()), order
                )


def _by_class(
    label: str, kind: Kind, values: Array, variances: Array, flavours: Array, shares: Mapping[str, Array]
) -> Iterator[Difference]:
    """The patterns of single classes. ``values`` are [generator, sign, class, range], less what is common to all.

    No class is taken to be better known than the usual one. ``shares`` holds each one's share of either sign.
    """
    found, noise = _coefficients(values, variances, len(LEAST_IN_A_CLASS[label]))
    weights = np.transpose(list(shares.values()))
    for order, least in enumerate(LEAST_IN_A_CLASS[label]):
        usual = _size(found[..., order], noise[..., order], weights)
        for number, name in enumerate(shares):
            for suffix, signs in (("_nu", _NU), ("_nubar", _NUBAR)) if kind == "share" else (("", _EVERY),):
                own = _size(found[:, :, number, order], noise[:, :, number, order], weights[:, number] * signs[:2])
                full_name, species = f"{label}_{name}{suffix}{_ORDER_NAMES[order]}", tuple((flavours * signs).tolist())
                yield Difference(full_name, kind, max(own, usual, least * (usual > 0)), species, order, name)


def _patterns(kind: Kind, values: Array, variances: Array, shares: Mapping[str, Array]) -> Iterator[Difference]:
    """``values`` are [generator, flavour, sign, class, range], where class 0 stands for all events together.

    What νμ show holds for both flavours, since that is what a near detector sees. νe have what they show beyond it.
    """
    has_muons = np.isfinite(values[:, 1])
    of_both = (np.where(has_muons, each[:, 1], each[:, 0]) for each in (values, variances))
    of_electrons = values[:, 0] - values[:, 1], variances.sum(axis=1)
    for label, flavours, (found, noise) in ((kind, np.ones(4), of_both), (f"nue_{kind}", _ELECTRON, of_electrons)):
        yield from _common(label, kind, found[:, :, 0], noise[:, :, 0], flavours)
        if len(shares) > 1 and label in LEAST_IN_A_CLASS:
            yield from _by_class(label, kind, found[:, :, 1:] - found[:, :, :1], noise[:, :, 1:], flavours, shares)


def _is_more_than_noise(values: Array, variances: Array) -> bool:
    """Whether any generator, on the first axis, differs in all these numbers together."""
    squares = (values**2 / np.where(variances > 0, variances, np.nan)).reshape(len(values), -1)
    count = np.isfinite(squares).sum(axis=1)
    return bool((np.nansum(squares, axis=1) > _NOISE * (count + _DISTINCT * np.sqrt(2 * count))).any())


def differences(
    nominal: tuple[Array, Array], others: Sequence[tuple[Array, Array]], classes: Sequence[str]
) -> tuple[Difference, ...]:
    """The patterns in which other generators differ from the nominal one.

    Each is given as the logarithms of its quantities and their variances, as [kind, species, class, range].
    """
    shape = (len(others), len(KINDS), 2, 2, len(classes) + 1, len(RANGES) - 1)
    values = np.reshape([each[0] - nominal[0] for each in others], shape)
    variances = np.reshape([each[1] + nominal[1] for each in others], shape)
    if not np.isfinite(values).any():
        raise InputError(
            f"the other generators have no events of this response's species at {RANGES[0]:g} to {RANGES[-1]:g} GeV"
        )
    common, of_classes = (np.s_[:, 1:, ..., 0, :], np.s_[:, 0, ..., 1:, :])
    if not any(_is_more_than_noise(values[part], variances[part]) for part in (common, of_classes)):
        values = 0 * values  # among hundreds of patterns, noise alone would make some look significant
    by_sign = np.nan_to_num(np.exp(nominal[0][0, :, 1:])).reshape(2, 2, len(classes), -1).sum(axis=(0, 3))
    shares = dict(zip(classes, by_sign.T, strict=True))
    found = (_patterns(kind, values[:, index], variances[:, index], shares) for index, kind in enumerate(KINDS))
    return tuple(each for each in chain.from_iterable(found) if each.size)


class GeneratorUncertainty:
    """A response's ``differences`` between generators. They take a second to find, and are found when first needed."""

    def __init__(self, find: Callable[[], Sequence[Difference]]) -> None:
        self._find = find

    @cached_property
    def differences(self) -> tuple[Difference, ...]:
        return tuple(self._find())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the differences themselves, since the user's estimator that finds them may not be picklable."""
        return GeneratorUncertainty, (partial(tuple, self.differences),)
