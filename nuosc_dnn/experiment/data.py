"""Observed or mock counts, attached to an experiment's rules."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from globes_bridge.model import Rule
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.experiment.model import Experiment, RuleKey
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.experiment.rewriting import map_rules


def _keys(experiment: Experiment) -> list[RuleKey]:
    return [(index, rule.name) for index, detector in enumerate(experiment.detectors) for rule in detector.rules]


def _of_model(experiment: Experiment, model: Experiment) -> dict[RuleKey, Array]:
    if _keys(model) != _keys(experiment):
        raise InputError(f"mock data need the same rules and classes, but {model!r} is not like {experiment!r}")
    counts = {}
    for index, (ours, theirs) in enumerate(zip(experiment.detectors, model.detectors, strict=True)):
        if ours.bin_edges.shape != theirs.bin_edges.shape or not np.allclose(ours.bin_edges, theirs.bin_edges):
            raise InputError(
                f"mock data need the same bins, and {model.name} and {experiment.name} have different ones"
            )
        spectra = Spectra(theirs, model.truth)
        for rule in theirs.rules:
            background = rule.background_center[0] * spectra.total(rule.background)
            counts[index, rule.name] = spectra.total(rule.signal) + background
    return counts


def _named(experiment: Experiment, data: Mapping[str, ArrayLike]) -> dict[RuleKey, Array]:
    """Where two detectors have a rule of one name, ``2:name`` is that of the second."""
    names = [name for _, name in _keys(experiment)]
    keys = {
        name if names.count(name) == 1 else f"{index + 1}:{name}": (index, name) for index, name in _keys(experiment)
    }
    counts = {}
    for name, values in data.items():
        if (key := keys.get(name.removeprefix("#"))) is None:
            raise unknown_name("rule", name, keys)
        counts[key] = np.array(values, dtype=float)
        bins = len(experiment.detectors[key[0]].bin_centers)
        if counts[key].shape != (bins,):
            raise InputError(f"the data of rule {name} have {counts[key].size} bins, and the experiment has {bins}")
        if not (np.isfinite(counts[key]) & (counts[key] >= 0)).all():
            raise InputError(f"the data of rule {name} must be finite and not negative")
    return counts


def with_data(experiment: Experiment, data: Mapping[str, ArrayLike] | Experiment | None) -> Experiment:
    is_model = isinstance(data, Experiment)
    counts = _of_model(experiment, data) if isinstance(data, Experiment) else _named(experiment, data or {})

    def attached(index: int, rule: Rule) -> Rule:
        return replace(rule, data=None if data is None else counts.get((index, rule.name), rule.data))

    origin = data.record().model_dump() if is_model else {name: each.tolist() for (_, name), each in counts.items()}  # type: ignore[union-attr]
    return map_rules(experiment, attached).noting(data=origin)


def without_stale_data(experiment: Experiment, change: str) -> Experiment:
    """Recorded counts belong to the exposure and the response that they were recorded with."""
    if not experiment.has_data:
        return experiment
    return with_data(experiment, None).noting(
        f"The recorded data do not hold for another {change}: Asimov data are used."
    )
