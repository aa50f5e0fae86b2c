"""The distribution of the true energy that the network `best` predicts for each event.

It is a mixture of a few logistic distributions in the logarithm of the energy.
"""

from dataclasses import dataclass

import numpy as np

from nuosc_dnn.core.arrays import Array, Floats
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.core.vector_math import exp, log
from nuosc_dnn.reco import architecture
from nuosc_dnn.reco.architecture import COMPONENTS

_SOLVED_TOGETHER = 128  # events
_TOLERANCE = 1e-4  # in the log odds
_NEWTON_STEPS, _MOST_STEPS = 10, 60
_TINY = 1e-150  # keeps the sums above 0 far out in the tails


@kernel
def _quantiles(weights: Floats, centres: Floats, widths: Floats, probability: float) -> Array:
    """The value below which each event's mixture holds this probability.

    Newton's method is applied to the log odds of the cumulative distribution, because they are nearly a straight line.
    The root always lies between the lowest and the highest quantile of the single components.
    """
    log_odds, roots = np.log(probability / (1 - probability)), np.empty(len(weights))
    size = _SOLVED_TOGETHER
    # The loops over events come innermost and read these rows, so that the processor can take several events at once.
    components = np.empty(3 * COMPONENTS * size)
    lows, highs, guesses = np.empty(size), np.empty(size), np.empty(size)
    for first in range(0, len(weights), size):
        count = min(size, len(weights) - first)
        for event in range(count):
            low, high, guess = np.inf, -np.inf, 0.0
            for part in range(COMPONENTS):
                row = first + event
                weight, centre, width = weights[row, part], centres[row, part], widths[row, part]
                components[3 * part * size + event], components[(3 * part + 1) * size + event] = weight, centre
                components[(3 * part + 2) * size + event] = 1 / np.float64(width)
                alone = centre + width * log_odds
                low, high, guess = min(low, alone), max(high, alone), guess + weight * alone
            lows[event], highs[event], guesses[event] = low, high, guess
        for step in range(_MOST_STEPS):
            unsolved = 0
            for event in range(count):
                low, high, guess = lows[event], highs[event], guesses[event]
                below, above, density = _TINY, _TINY, _TINY
                for part in range(COMPONENTS):
                    weight, centre = components[3 * part * size + event], components[(3 * part + 1) * size + event]
                    steepness = components[(3 * part + 2) * size + event]
                    odds = exp(min((centre - guess) * steepness, 300.0))
                    share = 1 / (1 + odds)
                    below += weight * share
                    above += weight * (share * odds)
                    density += weight * (share * odds) * share * steepness
                excess = log(below / above) - log_odds
                low, high = (low, guess) if excess > 0 else (guess, high)
                better = guess - excess * below * above / density
                # Between two narrow components Newton's method can jump to and fro, so late steps halve the range.
                if (step >= _NEWTON_STEPS) | (not (low <= better) & (better <= high)):
                    better = (low + high) / 2
                is_unsolved = abs(excess) >= _TOLERANCE
                lows[event], highs[event], guesses[event] = low, high, better if is_unsolved else guess
                unsolved += is_unsolved
            if not unsolved:
                break
        for event in range(count):
            roots[first + event] = guesses[event]
    return roots


@dataclass(frozen=True)
class Mixture:
    """For each event, p(y) = Σ w_k Logistic(y; centre_k, width_k), where y = ln(E / base_energy).

    ``weights``, ``centres`` and ``widths`` have the shape (events, components).
    """

    base_energy: Floats
    weights: Floats
    centres: Floats
    widths: Floats

    @classmethod
    def from_outputs(cls, outputs: Floats, base_energy: Floats) -> "Mixture":
        """The mixtures that a network's last layer describes."""
        weights = np.exp(np.clip(outputs[:, architecture.LOGITS], -60, 60))
        weights /= np.einsum("ek->e", weights)[:, None]
        widths = np.exp(np.clip(outputs[:, architecture.LOG_WIDTHS], *architecture.LOG_WIDTH_RANGE))
        return cls(base_energy, weights, np.ascontiguousarray(outputs[:, architecture.CENTRES]), widths)

    def quantile(self, probability: float) -> Array:
        """The energy, in GeV, below which the true one lies with this probability."""
        assert self.weights.shape[1] == COMPONENTS
        return self.base_energy * np.exp(_quantiles(self.weights, self.centres, self.widths, probability))
