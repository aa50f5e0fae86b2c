"""The uncertainty of a response, sized from how it differs among generators.

In each of a few ranges of true energy, a generator gives each class a share of the events, an energy scale, and a
width below and above the median. The differences between generators are taken apart into simple patterns, and each
pattern becomes a nuisance parameter whose prior covers the largest difference that was seen.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

Kind = Literal["share", "scale", "lower_width", "upper_width"]

KINDS: tuple[Kind, ...] = ("share", "scale", "lower_width", "upper_width")
RANGES = np.array([0.5, 1.0, 1.8, 3.2, 8.0])  # GeV
QUANTILES = np.array([0.07, 0.5, 0.93])

# A few generators understate how far another may lie, so a prior is this many times their largest difference.
MARGIN = {"share": 1.5, "scale": 2.0, "lower_width": 1.5, "upper_width": 1.5}
ORDERS = {"share": 3, "scale": 3, "lower_width": 1, "upper_width": 1}
CLASS_ORDERS = {"share": 2, "scale": 2, "lower_width": 1, "upper_width": 1}
ELECTRON_ORDERS = {"share": 1, "scale": 2, "lower_width": 1, "upper_width": 1}
_SIGNIFICANCE = 2.0  # standard errors of the sampling noise, below which a difference does not count
_PIVOT, _REACH = 2.0, 1.5
_ORDER_NAMES = ("", "_slope", "_bend")

# The factors of νe, ν̄e, νμ and ν̄μ.
_EVERY, _BY_SIGN = (1.0, 1.0, 1.0, 1.0), (1.0, -1.0, 1.0, -1.0)
_NU, _NUBAR = (1.0, 0.0, 1.0, 0.0), (0.0, 1.0, 0.0, 1.0)
_ELECTRON = np.array([1.0, 1.0, 0.0, 0.0])


def energy_shape(order: int, energies: Array) -> Array:
    """A constant, a slope or a bend in ln E, each of a size near 1 over a beam's energies and flat beyond them."""
    along = np.tanh(np.log(np.maximum(energies, 1e-9) / _PIVOT) / _REACH) * _REACH
    return (np.ones_like(along), along, 2 * along**2 - 1)[order]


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
    """Over the signs, on the second axis, each times its factor. A sign that is missing leaves the mean of the other."""
    known = np.isfinite(values)
    count = np.where(known.all(axis=1) | (min(factors) > 0), known.sum(axis=1), 0)
    total = np.einsum("gs...,s->g...", np.where(known, values, 0), factors)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(count > 0, total / count, np.nan), np.where(known, variances, 0).sum(axis=1) / count**2


def _patterns(
    kind: Kind, values: Array, variances: Array, shares: Array, classes: Sequence[str]
) -> Iterator[Difference]:
    """``values`` are [generator, flavour, sign, class, range], where class 0 stands for all events together."""
    has_both = np.isfinite(values[:, 1])
    of_muons = np.where(has_both, values[:, 1], values[:, 0]), np.where(has_both, variances[:, 1], variances[:, 0])
    of_electrons = values[:, 0] - values[:, 1], variances.sum(axis=1)
    for (found, noise), is_electron in ((of_muons, False), (of_electrons, True)):
        label, factors = (f"nue_{kind}", _ELECTRON) if is_electron else (kind, np.ones(4))

        def pattern(name: str, size: float, species: Sequence[float], order: int, event_class: str = "") -> Difference:
            named = label + name + _ORDER_NAMES[order]  # noqa: B023
            return Difference(named, kind, MARGIN[kind] * size, tuple((factors * species).tolist()), order, event_class)  # noqa: B023

        orders = (ELECTRON_ORDERS if is_electron else ORDERS)[kind]
        common, common_noise = _coefficients(found[:, :, 0], noise[:, :, 0], orders)
        for order in range(orders if kind != "share" else 0):
            for name, species in (("", _EVERY), ("_by_sign", _BY_SIGN)):
                size = _size(*_mean(common[..., order], common_noise[..., order], species[:2]))
                yield pattern(name, size, species, order)
        if len(classes) < 2 or (is_electron and kind != "share"):
            continue
        orders = (ELECTRON_ORDERS if is_electron else CLASS_ORDERS)[kind]
        own, own_noise = _coefficients(found[:, :, 1:] - found[:, :, :1], noise[:, :, 1:], orders)
        for order in range(orders):
            usual = _size(own[..., order], own_noise[..., order], shares)
            for number, name in enumerate(classes):
                of_class = own[:, :, number, order], own_noise[:, :, number, order]
                if kind != "share":
                    yield pattern(f"_{name}", max(usual, _size(*of_class, shares[:, number])), _EVERY, order, name)
                    continue
                for sign, (suffix, species) in enumerate((("nu", _NU), ("nubar", _NUBAR))):
                    size = max(usual, _size(*(each[:, sign] for each in of_class)))
                    yield pattern(f"_{name}_{suffix}", size, species, order, name)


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
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(np.exp(nominal[0][0, :, 1:])).reshape(2, 2, len(classes), -1).sum(axis=(0, 3))
    found = (
        each
        for index, kind in enumerate(KINDS)
        for each in _patterns(kind, values[:, index], variances[:, index], weights, classes)
    )
    return tuple(each for each in found if each.size)


class GeneratorUncertainty:
    """A response's ``differences`` between generators. They take a second to find, and are found when first needed."""

    def __init__(self, find: Callable[[], Sequence[Difference]]) -> None:
        self._find = find

    @cached_property
    def differences(self) -> tuple[Difference, ...]:
        return tuple(self._find())

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the answer, and not the user's estimator that it took to find it."""
        return GeneratorUncertainty, (partial(tuple, self.differences),)
