"""Systematics beyond an AEDL file's own, as the first-order change of each channel's spectrum."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from globes_bridge.model import Channel, Detector, Smearing
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, invalid
from nuosc_dnn.experiment.model import Effect, Experiment, RuleKey, Variation
from nuosc_dnn.experiment.rates import Sources
from nuosc_dnn.experiment.rewriting import matching


class Systematic(BaseModel):
    """A nuisance parameter a with a Gaussian prior of width ``error``, acting on the reconstructed energy E.

    ``energy_scale``: E → (1 + a) E. ``resolution``: E − ⟨E⟩ → (1 + a)(E − ⟨E⟩), at each true energy.
    ``tilt``: counts × (1 + a ln(E / E₀)), with E₀ the spectrum's geometric mean. ``normalisation``: counts × (1 + a).
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["energy_scale", "resolution", "tilt", "normalisation"]
    error: float = Field(gt=0)
    rules: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    name: str = ""

    @field_validator("rules", "channels", mode="before")
    @classmethod
    def _one_or_many(cls, patterns: Any) -> Any:
        return [patterns] if isinstance(patterns, str) else patterns

    @field_validator("kind", mode="before")
    @classmethod
    def _any_spelling(cls, kind: Any) -> str:
        return re.sub("[- ]", "_", str(kind).lower()).replace("normalization", "normalisation")

    @field_validator("error", mode="before")
    @classmethod
    def _from_percent(cls, error: Any) -> Any:
        return float(error[:-1]) / 100 if isinstance(error, str) and error.endswith("%") else error

    @field_validator("error")
    @classmethod
    def _is_a_fraction(cls, error: float) -> float:
        if not error < 1:
            raise ValueError(f"{error:g} is not a fraction below 1. For {error:g}% write {error / 100:g}")
        return error

    @classmethod
    def checked(cls, **settings: Any) -> "Systematic":
        try:
            return cls(**settings)
        except ValidationError as error:
            raise invalid("systematic", error) from None


def _moved(counts: Array, speeds: Array, edges: Array, spectrum: Array) -> Array:
    """The change of ``counts`` [bin, column] as events drift across each edge at ``speeds`` [edge, column]."""
    widths = np.diff(edges)
    share = widths[1:] / (widths[1:] + widths[:-1])
    density, typical = counts / widths[:, None], np.maximum(spectrum, 0) / widths
    # Beside a nearly empty bin a straight line overstates the flow, which would then pass for a precise calibration.
    straight = share * typical[:-1] + (1 - share) * typical[1:]
    taper = np.divide(typical[:-1] ** share * typical[1:] ** (1 - share), straight, out=0 * share, where=straight > 0)
    inner = (taper * share)[:, None] * density[:-1] + (taper * (1 - share))[:, None] * density[1:]
    return -np.diff(speeds * np.vstack([density[0], inner, density[-1]]), axis=0)


def _spectrum(channel: Channel, sources: Sources) -> Array:
    """Without oscillation, so that no systematic depends on the truth."""
    before = sources.unoscillated(channel) + channel.pre_background
    return channel.post_efficiency * (channel.smearing.matrix @ before) + channel.post_background


def _change(channel: Channel, kind: str, name: str, detector: Detector, spectrum: Array, pivot: float) -> Effect:
    if kind in ("normalisation", "tilt"):
        return Effect(1.0, channel, shape=np.log(detector.bin_centers / pivot) if kind == "tilt" else 1.0)
    name = f"{channel.name}_{name}"
    selected, edges = channel.post_efficiency[:, None] * channel.smearing.matrix, detector.bin_edges
    speeds, background = edges[:, None], np.zeros_like(channel.post_background)
    if kind == "resolution":
        totals = selected.sum(axis=0)
        speeds = speeds - np.divide(detector.bin_centers @ selected, totals, out=0 * totals, where=totals > 0)
    else:
        background = _moved(channel.post_background[:, None], speeds, edges, spectrum)[:, 0]
    smearing = Smearing(name, _moved(selected, speeds, edges, spectrum))
    ones = np.ones(len(selected))
    return Effect(1.0, replace(channel, name=name, smearing=smearing, post_efficiency=ones, post_background=background))


def _effects(
    experiment: Experiment, systematic: Systematic, name: str, indices: Sequence[int]
) -> dict[RuleKey, tuple[Effect, ...]]:
    detectors = {index: experiment.detectors[index] for index in indices}
    rules = matching(
        "rule", systematic.rules or ["*"], (rule.name for each in detectors.values() for rule in each.rules)
    )
    known_channels = (channel.name for each in detectors.values() for channel in each.channels)
    channels = matching("channel", systematic.channels or ["*"], known_channels)
    effects = {}
    for index, detector in detectors.items():
        chosen = {
            rule: [term for term in rule.signal + rule.background if term.channel.name in channels]
            for rule in detector.rules
            if rule.name in rules
        }
        sources = Sources(detector)
        spectra = {term.channel: _spectrum(term.channel, sources) for terms in chosen.values() for term in terms}
        total = sum(spectra.values(), np.full(len(detector.bin_centers), 1e-300))
        pivot = float(np.exp(np.average(np.log(detector.bin_centers), weights=total)))
        changes = {
            channel: _change(channel, systematic.kind, name, detector, spectrum, pivot)
            for channel, spectrum in spectra.items()
            if spectrum.any()
        }
        for rule, terms in chosen.items():
            if changed := tuple(
                replace(changes[term.channel], coefficient=term.coefficient)
                for term in terms
                if term.channel in changes
            ):
                effects[index, rule.name] = changed
    if not effects:
        raise InputError(f"the systematic {name!r} acts on no events: its rules hold none of its channels")
    return effects


def with_systematic(experiment: Experiment, systematic: Systematic) -> Experiment:
    """Systematics of one name are one parameter. Those without a name are each their own."""
    taken = {variation.name for variation in experiment.variations}
    numbered = (f"{systematic.kind}_{number}" for number in range(2, len(taken) + 3))
    name = systematic.name or next(name for name in (systematic.kind, *numbered) if name not in taken)
    effects = _effects(experiment, systematic, name, range(len(experiment.detectors)))
    variation = Variation(name, systematic.error, effects, recipe=systematic)
    return replace(experiment, variations=(*experiment.variations, variation))


def remade(experiment: Experiment, variation: Variation) -> Variation:
    """The variation for the experiment's present channels, on the detectors that it acted on before."""
    assert variation.recipe
    indices = sorted({index for index, _ in variation.effects})
    return replace(variation, effects=_effects(experiment, variation.recipe, variation.name, indices))
