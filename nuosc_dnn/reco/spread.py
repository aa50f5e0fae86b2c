"""The mean, width and quantiles of weighted values in several bins, with their errors, gathered chunk by chunk."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array

# Quantiles are read from a fine histogram in asinh(value / _SCALE). Its steps are 0.5% of the value, and 5e-6 near 0.
_SCALE, _STEP, _SIDE = 1e-3, 0.005, 3000
_EDGES = _SCALE * np.sinh(_STEP * (np.arange(-_SIDE, _SIDE + 2) - 0.5))
_POWERS = 5

WithError = tuple[Array, Array]


class Moments:
    """The sums Σ w xⁿ and Σ w² xⁿ in each bin, from which the mean and the standard deviation follow.

    The results are NaN for a bin that has fewer than two events, or whose total weight is not positive.
    """

    def __init__(self, bins: int) -> None:
        self.count = np.zeros(bins, int)
        self._sums = np.zeros((2, _POWERS, bins))

    def fill(self, bin_of: NDArray[np.intp], values: Array, weight: Array) -> None:
        self.count += np.bincount(bin_of, minlength=len(self.count))
        for sums, term in zip(self._sums, (weight, weight**2), strict=True):
            for power in range(_POWERS):
                sums[power] += np.bincount(bin_of, term, len(self.count))
                term = term * values

    @property
    def _total(self) -> Array:
        return np.where((self.count > 1) & (self._sums[0, 0] > 0), self._sums[0, 0], np.nan)

    def _error_of_mean(self, *coefficients: Array | float) -> Array:
        """The error √(Σ w² f²) / Σ w, where f(x) is the polynomial with these coefficients."""
        terms = (a * b * self._sums[1, i + j] for i, a in enumerate(coefficients) for j, b in enumerate(coefficients))
        return np.sqrt(np.maximum(sum(terms), 0)) / self._total

    def mean(self) -> WithError:
        mean = self._sums[0, 1] / self._total
        return mean, self._error_of_mean(-mean, 1)

    def deviation(self) -> WithError:
        mean = self.mean()[0]
        variance = self._sums[0, 2] / self._total - mean**2
        # Apart from rounding errors, only negative weights can make the variance negative.
        deviation = np.sqrt(np.where(variance < -1e-12, np.nan, np.maximum(variance, 0)))
        return deviation, self._error_of_mean(mean**2 - variance, -2 * mean, 1) / np.maximum(2 * deviation, 1e-6)


class Spread(Moments):
    """The moments, and also a fine histogram from which quantiles can be read."""

    def __init__(self, bins: int) -> None:
        super().__init__(bins)
        self._histogram = np.zeros((bins, len(_EDGES) - 1))

    def fill(self, bin_of: NDArray[np.intp], values: Array, weight: Array) -> None:
        super().fill(bin_of, values, weight)
        step = np.clip(np.rint(np.arcsinh(values / _SCALE) / _STEP), -_SIDE, _SIDE).astype(int) + _SIDE
        np.add.at(self._histogram, (bin_of, step), weight)

    def _quantile(self, probability: Array | float) -> Array:
        quantiles = np.full(len(self.count), np.nan)
        wanted = np.clip(probability, 1e-9, 1 - 1e-9) * self._total
        for index in np.flatnonzero(np.isfinite(wanted)):
            below = np.concatenate([[0], np.cumsum(self._histogram[index])])
            step = np.argmax(below >= wanted[index])
            quantiles[index] = np.interp(wanted[index], below[step - 1 : step + 1], _EDGES[step - 1 : step + 1])
        return quantiles

    def quantile(self, probability: float) -> WithError:
        """A quantile and its error, which comes from moving the probability by its binomial error."""
        shift = np.sqrt(probability * (1 - probability)) * self._error_of_mean(1)
        return self._quantile(probability), (
            self._quantile(probability + shift) - self._quantile(probability - shift)
        ) / 2

    def half_width_68(self) -> WithError:
        (low, low_error), (high, high_error) = self.quantile(0.16), self.quantile(0.84)
        covariance = low_error * high_error * 0.16 / 0.84
        return (high - low) / 2, np.sqrt(low_error**2 + high_error**2 - 2 * covariance) / 2
