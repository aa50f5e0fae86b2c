"""How well an estimator does, in bins of energy."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import track
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observe import true_direction
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.reco.estimate import Estimator
from nuosc_dnn.reco.pipeline import Audit, Reconstructed, Reconstruction
from nuosc_dnn.reco.spread import Moments, Spread
from nuosc_dnn.reco.user_estimator import InputChoice

DEFAULT_BINS = (0.2, 0.5, 1, 1.5, 2, 3, 4, 6, 10, 20)
_MOST_BINS = 1000

_COLUMNS = {
    "resolution": "resolution",
    "half_width_68": "68% half-width",
    "bias": "bias",
    "angle_68": "68% angle",
    "tagged_antineutrinos": "ν̄ tagged ν̄",
    "tagged_neutrinos": "ν tagged ν̄",
}
_COVERAGE_COLUMNS = {"coverage_68": "68% interval", "coverage_95": "95% interval", "coverage_angle_68": "68% angle"}


class Evaluation(Result):
    """How well an estimator does in each bin of energy, as ``evaluate`` gives it.

    Each array has an entry for each bin, which is NaN (null in JSON) where there are too few events. Each also has a
    partner with its error, such as ``bias_error``. Those that do not apply are None. The coverages are in bins of
    estimated energy, and all else is in bins of true energy.

    Attributes:
        estimator: The name of the estimator.
        detector: The simulated detector.
        atmospheric: Whether each event was turned at random.
        bins: The edges of the bins, in GeV.
        events: The number of events in each bin.
        resolution: The standard deviation of E_reco/E_true − 1.
        half_width_68: Half the distance between its 16% and 84% quantiles.
        bias: Its mean.
        angle_68: The 68% quantile of the angle to the true direction, in radians.
        tagged_antineutrinos: The share of antineutrinos with an antineutrino score over 0.5.
        tagged_neutrinos: The share of neutrinos with such a score.
        coverage_68: The share of events whose true energy lies in the predicted 68% interval.
        coverage_95: The same for the 95% interval.
        coverage_angle_68: The same for the predicted 68% range of the direction.
        notes: What a reader should know about how the result came about.
    """

    estimator: str
    detector: Detector
    atmospheric: bool
    bins: StoredArray
    events: list[int]
    resolution: StoredArray
    resolution_error: StoredArray
    half_width_68: StoredArray
    half_width_68_error: StoredArray
    bias: StoredArray
    bias_error: StoredArray
    angle_68: StoredArray | None = None
    angle_68_error: StoredArray | None = None
    tagged_antineutrinos: StoredArray | None = None
    tagged_antineutrinos_error: StoredArray | None = None
    tagged_neutrinos: StoredArray | None = None
    tagged_neutrinos_error: StoredArray | None = None
    coverage_68: StoredArray | None = None
    coverage_68_error: StoredArray | None = None
    coverage_95: StoredArray | None = None
    coverage_95_error: StoredArray | None = None
    coverage_angle_68: StoredArray | None = None
    coverage_angle_68_error: StoredArray | None = None
    notes: list[str] = []

    def _cells(self, titles: dict[str, str]) -> dict[str, list[str]]:
        columns = {}
        for name, title in titles.items():
            if (values := getattr(self, name)) is not None and np.isfinite(values).any():
                scale, unit = (np.degrees(1), "°") if name == "angle_68" else (100, "%")
                pairs = zip(scale * values, scale * getattr(self, f"{name}_error"), strict=True)
                columns[title] = [
                    "–" if np.isnan(value) else f"{value:.2f} ± {error:.2f}{unit}" for value, error in pairs
                ]
        return columns

    def tables(self) -> list[Table]:
        def table(title: str, columns: dict[str, list[str]]) -> Table:
            return Table(title, list(columns), list(zip(*columns.values(), strict=True)))

        ranges = [f"{low:g}–{high:g}" for low, high in pairwise(self.bins)]
        title = f"{self.estimator}, {'atmospheric' if self.atmospheric else 'beam'}, detector: {self.detector.name}"
        counts = [f"{count:,}" for count in self.events]
        tables = [table(title, {"true GeV": ranges, "events": counts} | self._cells(_COLUMNS))]
        if coverage := self._cells(_COVERAGE_COLUMNS):
            tables.append(table("Coverage", {"estimated GeV": ranges} | coverage))
        return tables


class _BinnedErrors:
    """Gathers, chunk by chunk, how far the estimates lie from the truth in each bin of energy."""

    def __init__(self, edges: Array, seed: int) -> None:
        self.edges, self.seed = edges, seed
        self.residual, self.angle = Spread(len(edges) - 1), Spread(len(edges) - 1)
        self.shares: dict[str, Moments] = defaultdict(lambda: Moments(len(edges) - 1))

    def fill(self, part: Reconstructed) -> None:
        events, estimate = part.events, part.estimate

        def add(sums: Moments, energy: Array, values: np.ndarray, where: np.ndarray | bool = True) -> None:
            bin_of = np.searchsorted(self.edges, energy, side="right") - 1
            inside = (bin_of >= 0) & (bin_of < len(self.edges) - 1) & where
            sums.fill(bin_of[inside], values[inside], events.weight[inside])

        add(self.residual, events.energy, estimate.energy / events.energy - 1)
        if estimate.direction is not None and part.seen.atmospheric:
            chord = np.linalg.norm(estimate.direction - true_direction(events, self.seed), axis=1)
            add(self.angle, events.energy, angle := 2 * np.arcsin(np.minimum(chord / 2, 1)))
            if estimate.direction_uncertainty is not None:
                add(self.shares["coverage_angle_68"], estimate.energy, angle < estimate.direction_uncertainty)
        if estimate.antineutrino_score is not None:
            for name, is_of_sign in (
                ("tagged_antineutrinos", events.neutrino < 0),
                ("tagged_neutrinos", events.neutrino > 0),
            ):
                add(self.shares[name], events.energy, estimate.antineutrino_score > 0.5, is_of_sign)
        if estimate.density is None and estimate.uncertainty is not None:
            is_covered = np.abs(events.energy - estimate.energy) < estimate.uncertainty * estimate.energy
            add(self.shares["coverage_68"], estimate.energy, is_covered)
        for level in (68, 95) if estimate.density is not None else ():
            low, high = estimate.interval(level / 100)
            add(self.shares[f"coverage_{level}"], estimate.energy, (low < events.energy) & (events.energy < high))

    def figures(self) -> dict[str, Any]:
        residual = self.residual
        found = {"resolution": residual.deviation(), "half_width_68": residual.half_width_68(), "bias": residual.mean()}
        found |= {name: sums.mean() for name, sums in self.shares.items()}
        if self.angle.count.any():
            found["angle_68"] = self.angle.quantile(0.68)
        return {name + end: pair[index] for name, pair in found.items() for index, end in enumerate(("", "_error"))}


def _edges(bins: Sequence[float]) -> Array:
    edges = np.array(bins, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError(f"bins are two or more finite, rising edges in GeV, such as 0.5,1,2, not {edges.tolist()}")
    if len(edges) > _MOST_BINS + 1:
        raise InputError(f"{len(edges) - 1} bins are more than the limit of {_MOST_BINS}")
    return edges


def evaluate(
    events: Paths | Source | None,
    model: str | Path | Estimator = "best",
    detector: Detector | str | Path | None = None,
    atmospheric: bool | None = None,
    bins: Sequence[float] = DEFAULT_BINS,
    seed: int = 0,
    *,
    inputs: InputChoice | None = None,
) -> Evaluation:
    """Measure an estimator's resolution and bias against the energy, as in Fig. 3 of arXiv:2405.15867.

    Each event counts with its weight.

    Args:
        events: Files or events; None for the shipped sample. Those that a model was fitted on are left out.
        model: "calorimetric", "lepton", "paper", "best", a model or its path, or your own function or torch module.
        detector: A ``Detector``, its file, or "paper". By default a model's own, or else the realistic one.
        atmospheric: Turn each event at random, and measure the direction too. By default as the model was trained.
        bins: Edges in GeV.
        seed: The seed of the detector's random numbers.
        inputs: What your function or module is called with, as in ``as_estimator``.

    >>> found = evaluate(None, "calorimetric", bins=(2, 3))
    >>> print(f"{found.half_width_68[0]:.2f}")
    0.14
    """
    sums, audit, source = _BinnedErrors(_edges(bins), seed), Audit(), as_source(events)
    reconstruction = Reconstruction.of(model, detector, atmospheric, seed, inputs)
    for part in track(reconstruction.stream(source), "evaluating, chunk"):
        sums.fill(part)
        audit += part.audit
    if not sums.residual.count.any():
        raise InputError(f"no event lies in the bins, {sums.edges[0]:g}–{sums.edges[-1]:g} GeV. Bins are in GeV")
    name = Path(model).name if isinstance(model, str | Path) else getattr(model, "__name__", None)
    saved = [Path(model)] if isinstance(model, str | Path) and Path(model).is_file() else []
    return Evaluation(
        provenance=Provenance.of(saved, seed=seed).including(source.provenance),
        estimator=name or getattr(getattr(model, "card", None), "method", type(model).__name__),
        detector=reconstruction.detector,
        atmospheric=reconstruction.atmospheric,
        bins=sums.edges,
        events=sums.residual.count.tolist(),
        notes=audit.notes(),
        **sums.figures(),
    )
