"""The predicted distribution of the energy: a mixture of logistic distributions in its logarithm."""

from dataclasses import dataclass

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.detector.observables import Floats
from nuosc_dnn.reco import architecture


@kernel
def _quantiles(weights: Floats, centres: Floats, widths: Floats, probability: float) -> Array:
    """Newton's method on the log odds of the cumulative distribution, which are nearly straight, inside a bracket."""
    log_odds = np.log(probability / (1 - probability))
    roots = np.empty(len(weights))
    for event in range(len(weights)):
        low, high, root = np.inf, -np.inf, 0.0
        for part in range(weights.shape[1]):
            alone = centres[event, part] + widths[event, part] * log_odds
            low, high, root = min(low, alone), max(high, alone), root + weights[event, part] * alone
        for step in range(60):
            below, above, density = 1e-150, 1e-150, 1e-150
            for part in range(weights.shape[1]):
                odds = np.exp(min((centres[event, part] - root) / widths[event, part], 300.0))
                share = 1 / (1 + odds)
                below += weights[event, part] * share
                above += weights[event, part] * share * odds
                density += weights[event, part] * share * share * odds / widths[event, part]
            excess = np.log(below / above) - log_odds
            if abs(excess) < 1e-4:
                break
            low, high = (low, root) if excess > 0 else (root, high)
            root -= excess * below * above / density
            # Between two narrow parts Newton can leap to and fro for ever, so late steps halve the bracket.
            if step >= 10 or not low <= root <= high:
                root = (low + high) / 2
        roots[event] = root
    return roots


@dataclass(frozen=True)
class Mixture:
    """For each event, p(y) = Σ w_k Logistic(y; centre_k, width_k), with y = log(E / base_energy)."""

    base_energy: Floats
    weights: Floats
    centres: Floats
    widths: Floats

    @classmethod
    def from_outputs(cls, outputs: Floats, base_energy: Floats) -> "Mixture":
        weights = np.exp(np.clip(outputs[:, architecture.LOGITS], -60, 60))
        weights /= np.einsum("ek->e", weights)[:, None]
        widths = np.exp(np.clip(outputs[:, architecture.LOG_WIDTHS], *architecture.LOG_WIDTH_RANGE))
        return cls(base_energy, weights, np.ascontiguousarray(outputs[:, architecture.CENTRES]), widths)

    def quantile(self, probability: float) -> Array:
        """The energy, in GeV, below which the true one lies with this probability."""
        return self.base_energy * np.exp(_quantiles(self.weights, self.centres, self.widths, probability))
