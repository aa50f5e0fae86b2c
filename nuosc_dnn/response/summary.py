"""Summing up a response in a few numbers, by which the responses from different generators are compared."""

from collections.abc import Mapping, Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.response.calibration import Calibration
from nuosc_dnn.response.generators import KINDS, QUANTILES, RANGES, Difference, differences
from nuosc_dnn.response.model import GROUPS, SPECIES, Kernel
from nuosc_dnn.response.sampled import Sampled

_STEPS = 4  # each range of true energy is divided into this many steps
_STEP_EDGES = np.exp(np.interp(np.arange(_STEPS * (len(RANGES) - 1) + 1) / _STEPS, range(len(RANGES)), np.log(RANGES)))
_FEWEST = 20  # a class needs this many events in a range for its quantiles to mean anything


def _logarithms(kernel: Sampled, scale: Calibration) -> Array:
    """The logarithms of the share, the scale and the two widths, as [kind, class, range]. Class 0 is all events."""
    shares, quantiles = kernel.quantiles(_STEP_EDGES, QUANTILES)
    low, middle, high = np.log(scale(quantiles))

    def mean(values: Array) -> Array:
        """The mean over the steps of each range, weighted by the class's share."""
        sums = (
            np.where(shares > 0, each, 0).reshape(len(shares), -1, _STEPS).sum(axis=2)
            for each in (shares * values, shares)
        )
        return next(sums) / next(sums)

    with np.errstate(divide="ignore", invalid="ignore"):
        by_range = shares.reshape(len(shares), -1, _STEPS).sum(axis=2)
        offsets = middle - np.log(_STEP_EDGES[1:] * _STEP_EDGES[:-1]) / 2
        return np.array(
            [np.log(by_range / by_range[0]), mean(offsets), np.log(mean(middle - low)), np.log(mean(high - middle))]
        )


def _summary(
    kernels: Mapping[str, Kernel], nominal: Mapping[str, Sampled], classes: Sequence[str]
) -> tuple[Array, Array]:
    """``_logarithms`` as [kind, species, class, range] on the nominal energy scale, and their variances."""
    values, variances = np.full((2, len(KINDS), len(SPECIES), len(classes) + 1, len(RANGES) - 1), np.nan)
    for index, species in enumerate(SPECIES):
        kernel = getattr(kernels.get(species), "smooth", kernels.get(species))
        if not isinstance(kernel, Sampled) or species not in nominal:
            continue
        if not set(kernel.classes) <= set(classes):
            raise InputError("another generator's events have classes that the response's own do not")
        places, scale = [0, *(classes.index(name) + 1 for name in kernel.classes)], nominal[species].scale
        found = _logarithms(kernel, scale)
        events = np.histogram(kernel.edges[:-1], RANGES, weights=kernel.events)[0] * np.exp(found[0])
        values[:, index, places] = np.where((events > _FEWEST) & np.isfinite(found), found, np.nan)
        with np.errstate(invalid="ignore"):
            variances[:, index, places] = sum(
                (_logarithms(kernel.replica(group), scale) - found) ** 2 for group in range(GROUPS)
            )
    return values, variances


def differences_between(
    kernels: Mapping[str, Kernel], others: Sequence[Mapping[str, Kernel]]
) -> tuple[Difference, ...]:
    """The nuisance parameters of a response, from the kernels that other generators give with the same estimator."""
    smooth = {name: getattr(kernel, "smooth", kernel) for name, kernel in kernels.items() if name in SPECIES}
    nominal = {name: kernel for name, kernel in smooth.items() if isinstance(kernel, Sampled)}
    if not nominal:
        raise InputError("only the response of an energy that comes from events can be compared between generators")
    classes = next(iter(nominal.values())).classes
    return differences(
        _summary(nominal, nominal, classes), [_summary(each, nominal, classes) for each in others], classes
    )
