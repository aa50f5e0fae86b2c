"""An experiment's exposure, and its division between the two beam modes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from globes_bridge.model import Channel, Detector, Flux
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.data import without_stale_data
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rewriting import map_channels

# The DUNE files give @power in 10²⁰ protons a year, and these beam powers in MW beside them.
_DUNE_MEGAWATTS = {11.0: 1.2, 14.7: 1.07, 18.9: 1.03}
_MOST_MEGAWATTS = 5.0


def _beams(detector: Detector) -> list[Flux]:
    """The fluxes of the signal, which leaves out those that only carry a background."""
    return list(dict.fromkeys(term.channel.flux for rule in detector.rules for term in rule.signal))


def nominal_exposure(detectors: Sequence[Detector]) -> float | None:
    """Mass × power × time in kt·MW·yr, or None where that is not what the definition's numbers can mean."""
    detector = max(detectors, key=lambda each: each.baseline)
    is_long_baseline_beam = detector.bin_edges[-1] > 0.1 and detector.baseline > 100
    total = 0.0
    for flux in _beams(detector):
        megawatts = _DUNE_MEGAWATTS.get(flux.power or 0, flux.power or 0)
        is_megawatts = 0 < megawatts <= _MOST_MEGAWATTS and megawatts != 1  # 1 is a placeholder, not a beam
        if not (is_long_baseline_beam and is_megawatts):
            return None
        total += detector.target_mass * megawatts * flux.time
    return total or None


def _is_antineutrino_mode(flux: Flux) -> bool:
    neutrinos, antineutrinos = np.trapezoid(flux.table.values.sum(axis=1), flux.table.points)
    return bool(antineutrinos > neutrinos)


def _mode_factors(experiment: Experiment, fraction: float) -> tuple[float, float]:
    if not 0 <= fraction <= 1:
        raise InputError(f"the antineutrino fraction must lie between 0 and 1, not {fraction}")
    running = np.zeros(2)
    for flux in _beams(max(experiment.detectors, key=lambda each: each.baseline)):
        running[int(_is_antineutrino_mode(flux))] += flux.time * (flux.power or 1)
    if not running.all():
        raise InputError(f"{experiment.name} runs in one beam mode only, so its ν/ν̄ split cannot be changed")
    return (1 - fraction) * running.sum() / running[0], fraction * running.sum() / running[1]


def scaled(experiment: Experiment, factor: float, antineutrino_fraction: float | None) -> Experiment:
    """Every flux runs longer, and the backgrounds that the definition gives as counts grow with it."""
    if not 0 < factor < math.inf:
        raise InputError(f"the exposure scale must be positive, not {factor}")
    if factor == 1 and antineutrino_fraction is None:
        return experiment
    modes = (1.0, 1.0) if antineutrino_fraction is None else _mode_factors(experiment, antineutrino_fraction)

    @cache
    def longer(flux: Flux) -> tuple[Flux, float]:
        own = factor * modes[_is_antineutrino_mode(flux)]
        return flux.scaled(own), own

    def grown(channel: Channel) -> Channel:
        flux, own = longer(channel.flux)
        return replace(
            channel,
            flux=flux,
            pre_background=own * channel.pre_background,
            post_background=own * channel.post_background,
        )

    changed = map_channels(without_stale_data(experiment, "exposure"), grown)
    settings = {"exposure_scale": factor * experiment.provenance.settings.get("exposure_scale", 1)}
    if antineutrino_fraction is not None:
        settings["antineutrino_fraction"] = antineutrino_fraction
    return replace(changed, exposure=experiment.exposure and factor * experiment.exposure).noting(**settings)


def known_exposure(experiment: Experiment) -> float:
    if experiment.exposure is None:
        raise InputError(
            f"{experiment.name} does not say what its exposure is in kt·MW·yr. "
            "State it as `exposure` in the config or in load_experiment, or give multiples of the exposure"
        )
    return experiment.exposure


class Stage(BaseModel):
    """A period of a run plan: mass in kt, power in MW. Without a fraction, the definition's own ν/ν̄ split holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    years: float = Field(gt=0)
    mass: float = Field(gt=0)
    power: float = Field(gt=0)
    antineutrino_fraction: float | None = Field(None, ge=0, le=1)


def staged(experiment: Experiment, plan: Sequence[Stage], years: float) -> Experiment:
    """The experiment as it stands after that many years of the plan."""
    if not 0 < years <= (length := sum(stage.years for stage in plan)) * (1 + 1e-12):
        raise InputError(f"the run plan lasts {length:g} years, and {years:g} are asked for")
    starts = np.cumsum([0, *(stage.years for stage in plan)])
    gathered = np.clip(years - starts[:-1], 0, np.diff(starts)) * [stage.mass * stage.power for stage in plan]
    fraction = None
    if any(stage.antineutrino_fraction is not None for stage in plan):
        own = 1 / _mode_factors(experiment, 1.0)[1]
        fractions = [own if stage.antineutrino_fraction is None else stage.antineutrino_fraction for stage in plan]
        fraction = float(np.average(fractions, weights=gathered))
    return scaled(experiment, gathered.sum() / known_exposure(experiment), fraction)
