"""Systematics that a user adds to those of a definition."""

import re
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import invalid
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.dataset import Channel, Dataset, Modifier, Sample, is_picked, rescaled

_SIGMAS = np.array([-2.0, -1.0, 1.0, 2.0])  # at which another resolution is computed exactly
_NARROWEST = -0.9
_TINY = 1e-12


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

    def acts_on(self, sample: Sample, channel: Channel) -> bool:
        return is_picked(sample.name, self.rules or ["*"]) and is_picked(channel.name, self.channels or ["*"])


def widened(matrix: Array, edges: Array, factor: Array | float, spreads: Array) -> Array:
    """[bin, cell] with each column's resolution multiplied by ``factor``, about its mean.

    ``spreads`` are the widths of the true cells, whose part of a column's width stays as it is. The cumulative
    distribution is interpolated as a number of standard deviations, which is exact for a Gaussian in bins of any width.
    """
    centers, totals = (edges[1:] + edges[:-1]) / 2, matrix.sum(axis=0)
    shares = np.maximum(matrix, 0) / np.maximum(totals, 1e-300)
    means = centers @ shares
    variances = np.maximum((centers**2 - np.diff(edges) ** 2 / 12) @ shares - means**2, 1e-300)
    own_part = np.clip(1 - spreads**2 / 12 / variances, 0, 1)
    sources = means + (edges[:, None] - means) / np.sqrt(1 + own_part * (np.square(factor) - 1))
    deviations = ndtri(np.clip(np.pad(shares.cumsum(axis=0), [(1, 0), (0, 0)]), _TINY, 1 - _TINY))
    places = np.interp(sources, edges, np.arange(len(edges)))
    below, columns = np.minimum(places.astype(int), len(centers) - 1), np.arange(len(means))
    between = deviations[below, columns] + (places - below) * np.diff(deviations, axis=0)[below, columns]
    moved = np.diff(ndtr(between), axis=0)
    return totals * np.where(moved > 1e-9, moved, 0)


def with_other_matrix(channel: Channel, matrix: csr_array) -> csr_array:
    """The change of the channel's response if it had this matrix, and selected as many events in each true cell."""
    own = channel.migration
    before, after = own.bin_efficiency @ own.matrix, own.bin_efficiency @ matrix
    scale = np.divide(before, after, out=np.zeros_like(before), where=after > 0)
    return rescaled(matrix, channel.coefficient * own.bin_efficiency, own.cell_efficiency * scale) - channel.response


def _modifiers(dataset: Dataset, systematic: Systematic) -> Callable[[Sample, Channel], Modifier]:
    parameter = Parameter(systematic.name, systematic.error)
    if systematic.kind in ("normalisation", "energy_scale"):
        same = Modifier(parameter, "bins" if systematic.kind == "normalisation" else "energy", source="added")
        return lambda sample, channel: same
    if systematic.kind == "tilt":
        chosen = [
            (sample, each) for sample in dataset.samples for each in sample.channels if systematic.acts_on(sample, each)
        ]
        sums = np.sum(
            [(np.log(sample.energies) @ each.unoscillated, each.unoscillated.sum()) for sample, each in chosen], 0
        )
        pivot = sums[0] / max(sums[1], 1e-300)
        return lambda sample, channel: Modifier(parameter, "bins", np.log(sample.energies) - pivot, source="added")
    knots = tuple(np.unique(np.maximum(_SIGMAS * systematic.error, _NARROWEST)).tolist())
    matrices: dict[int, list[csr_array]] = {}

    def resolution(sample: Sample, channel: Channel) -> Modifier:
        own = channel.migration
        if id(own.matrix) not in matrices:
            spreads = np.diff(dataset.cells.edges) * (own.widths is None)
            dense = own.matrix.toarray()
            matrices[id(own.matrix)] = [csr_array(widened(dense, sample.edges, 1 + knot, spreads)) for knot in knots]
        templates = tuple(with_other_matrix(channel, each) for each in matrices[id(own.matrix)])
        return Modifier(parameter, "response", 1.0, templates, knots, source="added")

    return resolution


def with_systematic(dataset: Dataset, systematic: Systematic) -> Dataset:
    """The dataset with the systematic's modifier on each channel that it picks, if there is any."""
    if not any(systematic.acts_on(sample, channel) for sample in dataset.samples for channel in sample.channels):
        return dataset
    modifier = _modifiers(dataset, systematic)

    def changed(sample: Sample, channel: Channel) -> Channel:
        has_events = channel.process.events.any() or channel.counts.any()
        return (
            channel.modified(modifier(sample, channel))
            if has_events and systematic.acts_on(sample, channel)
            else channel
        )

    return dataset.with_channels(changed)
