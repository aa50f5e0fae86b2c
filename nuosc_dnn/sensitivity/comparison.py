"""The gains of several responses over an experiment's own, and over calorimetry."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.oscillation.parameters import NAMES, Parameters, label
from nuosc_dnn.sensitivity.figures import Figure, Reading, figure
from nuosc_dnn.sensitivity.gains import Equivalent, Noise, equivalent, monte_carlo_noise, sampling_shift
from nuosc_dnn.sensitivity.scan import shown

_TO_THE_LIMIT = 4 / 3  # the grid's error falls as the square of its step, so that one doubling shows 3/4 of it


class Gain(Record):
    """0.18 is +18%. A gain is None, with a ``reason``, where no exposure reaches the figure.

    ``gain_error`` adds in quadrature ``monte_carlo_error``, from the number of events behind the response, and
    ``sampling_error``, from the experiment's true-energy grid. It is None for a matrix whose events are unknown.
    ``noise_bias`` is what the noise in the matrices had added to ``gain``. It is taken out of all three gains.
    """

    value: float
    gain: float | None
    gain_error: float | None
    gain_without_class_systematics: float | None
    gain_over_calorimetric: float | None
    gain_over_calorimetric_error: float | None
    monte_carlo_error: float | None
    sampling_error: float | None
    noise_bias: float | None
    reason: str | None
    converged: bool


def _percent(gain: float | None, error: float | None = None) -> str:
    if gain is None:
        return "–"
    return f"{round(100 * gain, 1) + 0:+.1f}" + (f" ± {100 * error:.1f}" if error else "")


class Comparison(Result):
    """``baseline`` holds each figure with the experiment's own response, and ``gains[response][figure]`` the others."""

    experiment: str
    exposure: float | None
    truth: Parameters
    baseline: dict[str, float]
    gains: dict[str, dict[str, Gain]]
    notes: list[str]

    def _table(self, title: str, cell: Callable[[Gain], str], responses: Sequence[str]) -> list[Table]:
        rows = [
            [figure(name).title.rsplit(" [", 1)[0], *(cell(self.gains[each][name]) for each in responses)]
            for name in self.baseline
        ]
        return [Table(title, ("", *responses), rows)] if responses else []

    def tables(self) -> list[Table]:
        everyone = list(self.gains)
        values = {"own response": self.baseline} | {
            name: {key: each.value for key, each in gains.items()} for name, gains in self.gains.items()
        }
        rows = [
            [figure(name).title, *(f"{figure(name).displayed(each[name]):#.3g}" for each in values.values())]
            for name in self.baseline
        ]
        exposure = f", {self.exposure:.4g} kt·MW·yr" if self.exposure else ""
        truth = ", ".join(
            f"{label(name)} = {shown(name, getattr(self.truth, name))}" for name in NAMES[2:4] + NAMES[5:]
        )

        def where(differs: Callable[[Gain], Any]) -> list[str]:
            return [name for name, gains in self.gains.items() if any(map(differs, gains.values()))]

        reasons = dict.fromkeys(
            f"{name}: {gain.reason}." for gains in self.gains.values() for name, gain in gains.items() if gain.reason
        )
        return [
            Table(f"Sensitivity of {self.experiment}{exposure}", ("", *values), rows, [f"True values: {truth}"]),
            *self._table(
                "Exposure gain over the own response [%]", lambda each: _percent(each.gain, each.gain_error), everyone
            ),
            *self._table(
                "The same without the systematics for migration between classes [%]",
                lambda each: _percent(each.gain_without_class_systematics),
                where(lambda each: each.gain != each.gain_without_class_systematics),
            ),
            *self._table(
                "Exposure gain over calorimetry on the same events, with classes if the response has them [%]",
                lambda each: _percent(each.gain_over_calorimetric, each.gain_over_calorimetric_error),
                where(lambda each: each.gain_over_calorimetric),
            ),
            *([Table("Notes", (), (), [*reasons, *self.notes])] if reasons or self.notes else []),
        ]


@dataclass(frozen=True)
class _Measured:
    likelihood: Likelihood
    readings: dict[Figure, Reading]
    noise: Noise | None = None
    sampling: Array | None = None


def _read(likelihood: Likelihood, figure: Figure) -> Any:
    return figure.read(likelihood)


def _measure(experiment: Experiment, figures: Sequence[Figure], seed: int | None, compute: Compute) -> _Measured:
    likelihood = Likelihood(experiment)
    found: Any = compute.map(partial(_read, likelihood), figures, f"Fitting {experiment.name}")
    readings = dict(zip(figures, found, strict=True))
    if seed is None:
        return _Measured(likelihood, readings)
    noise = monte_carlo_noise(experiment, readings, seed, compute)
    return _Measured(likelihood, readings, noise, sampling_shift(experiment, readings))


class _Errors(NamedTuple):
    monte_carlo: float | None = None
    sampling: float | None = None

    @property
    def total(self) -> float | None:
        return None if self.monte_carlo is None else math.hypot(self.monte_carlo, self.sampling or 0)


def _errors(other: _Measured, own: _Measured, index: int, gain: float | None, slope: float) -> _Errors:
    """Two responses' Monte Carlo errors add as if independent, though they may share their events."""
    origin = own.likelihood.experiment.origin
    if gain is None or not slope > 0 or own.sampling is None or other.sampling is None:
        return _Errors()
    if own is other or origin is None:
        return _Errors(0.0, 0.0)
    shift = abs(own.sampling[index] - other.sampling[index])
    if other.likelihood.experiment.origin is None:
        shift = max(shift, abs(own.sampling[index]))  # the experiment's own matrix may also stay on its grid
    spread = math.hypot(*(each.noise.spread[index] for each in (own, other) if each.noise))
    factor, is_known = (1 + gain) / slope, own.noise or origin.response.is_formula
    return _Errors(factor * spread if is_known else None, factor * _TO_THE_LIMIT * shift)


def _gain(
    baseline: _Measured, own: _Measured, bare: _Measured, rival: _Measured | None, place: tuple[int, Figure]
) -> Any:
    index, merit = place

    def over(other: _Measured, reached: _Measured) -> Equivalent:
        return equivalent(merit, other.likelihood, other.readings[merit], reached.readings[merit])

    def bias(measured: _Measured) -> float:
        return float(measured.noise.bias[index]) if measured.noise else 0.0

    def corrected(found: Equivalent, other: _Measured) -> float | None:
        shift = (bias(own) - bias(other)) / found.slope if found.slope > 0 else 0.0
        return found.scale and found.scale * math.exp(-shift) - 1

    found = over(baseline, own)
    without = found if bare is own else over(baseline, bare)
    against = over(rival, own) if rival else Equivalent(None)
    gain, over_rival = corrected(found, baseline), corrected(against, rival or own)
    errors = _errors(baseline, own, index, gain, found.slope)
    return Gain(
        value=own.readings[merit].value,
        gain=gain,
        gain_error=errors.total,
        gain_without_class_systematics=corrected(without, baseline),
        gain_over_calorimetric=over_rival,
        gain_over_calorimetric_error=_errors(rival or own, own, index, over_rival, against.slope).total,
        monte_carlo_error=errors.monte_carlo,
        sampling_error=errors.sampling,
        noise_bias=None if gain is None or found.scale is None else found.scale - 1 - gain,
        reason=found.reason
        or without.reason
        or (against.reason and against.reason.replace("the baseline", "calorimetry")),
        converged=own.readings[merit].converged and baseline.readings[merit].converged,
    )


def _notes(baseline: Experiment, others: Mapping[str, Experiment]) -> list[str]:
    holders: dict[str, list[str]] = {}
    for name, experiment in others.items():
        for note in experiment.notes:
            holders.setdefault(note, []).append(name)
    own = [
        note if len(names) == len(others) else f"{', '.join(names)}: {note}"
        for note, names in holders.items()
        if note not in baseline.notes
    ]
    return [*baseline.notes, *own]


def compare_experiments(
    baseline: Experiment,
    others: Mapping[str, Experiment],
    rivals: Mapping[str, Experiment],
    names: Sequence[str],
    seed: int,
    compute: Compute,
) -> Comparison:
    """``rivals`` gives, for those of ``others`` that have one, the experiment with calorimetry."""
    figures = list(dict.fromkeys(map(figure, names)))
    everyone = dict.fromkeys([baseline, *others.values(), *rivals.values()])
    measured = {experiment: _measure(experiment, figures, seed, compute) for experiment in everyone}
    gains = {}
    for name, experiment in others.items():
        own = bare = measured[experiment]
        if any(variation.is_class_migration for variation in experiment.variations):
            bare = _measure(experiment.without_class_systematics(), figures, None, compute)
        job = partial(_gain, measured[baseline], own, bare, measured[rivals[name]] if name in rivals else None)
        found: Any = compute.map(job, list(enumerate(figures)), f"Gains of {name}")
        gains[name] = {each.name: gain for each, gain in zip(figures, found, strict=True)}
    settings = {name: each.provenance.settings.get("response") for name, each in others.items()}
    return Comparison(
        experiment=baseline.name,
        exposure=baseline.exposure,
        truth=baseline.truth,
        baseline={each.name: reading.value for each, reading in measured[baseline].readings.items()},
        gains=gains,
        notes=_notes(baseline, others),
        provenance=baseline.record().including(*(each.provenance for each in everyone), responses=settings, seed=seed),
    )
