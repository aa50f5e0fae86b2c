"""What each kind of uncertainty costs: the figures as they would be if its nuisance parameters were known.

Near a minimum χ² is a parabola, so holding some parameters at their nominal values raises it by their pulls, squared
and weighted with the inverse of their covariance. Nothing is fitted again.
"""

from collections.abc import Mapping

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.sensitivity.figures import Figure, Reading

_TITLES = {"experiment": "the experiment's own", "added": "those that were added", "table": "those of the table"}
_PRESSING = 0.05  # a slope of χ², for each standard deviation, that shows a parameter to be held or at a bound


def _sources(model: FitModel) -> dict[str, list[int]]:
    places = {name: index for index, name in enumerate(model.names) if model.widths[index] > 0}
    by_name = {
        each.parameter.name: each.source
        for sample in model.samples
        for channel in sample.channels
        for each in channel.modifiers
    }
    found: dict[str, list[int]] = {}
    for name in by_name.keys() & places.keys():
        found.setdefault(_TITLES.get(by_name[name], by_name[name]), []).append(places[name])
    return dict(sorted(found.items()))


def _rises(model: FitModel, truth: Array, point: Array, sources: Mapping[str, list[int]]) -> list[float]:
    """By how much χ² at this minimum would rise if each source's parameters were held."""
    objective, steps = make_batch(model, truth).objective(0), model.space.steps
    _, gradient, curvature = Cost(model, objective).expansion(point)
    # A weak prior on everything keeps a flat direction from making the matrix singular.
    scaled = curvature / 2 * np.outer(steps, steps) + 1e-3 * np.eye(len(steps))
    is_held = np.abs(gradient * steps) > _PRESSING * np.sqrt(np.diag(scaled))
    is_free = (objective.lower < objective.upper) & ~(is_held & (np.arange(len(steps)) < model.first_density))
    covariance, pulls = np.zeros_like(scaled), (point - truth) / steps
    covariance[np.ix_(is_free, is_free)] = np.linalg.inv(scaled[np.ix_(is_free, is_free)])
    return [
        float(pulls[own] @ np.linalg.lstsq(covariance[np.ix_(own, own)], pulls[own])[0]) for own in sources.values()
    ]


def values_without(model: FitModel, figure: Figure, reading: Reading) -> dict[str, float]:
    """The figure without each kind of uncertainty in turn; nothing if there is only the experiment's own."""
    sources = _sources(model)
    if len(sources) < 2 or model.custom or not reading.is_informative:
        return {}
    rises = np.array([_rises(model, *pair, sources) for pair in zip(reading.truths, reading.points, strict=True)])
    return {source: figure.value_with(reading, each) for source, each in zip(sources, rises.T, strict=True)}
