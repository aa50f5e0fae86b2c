"""Exposures in kt·MW·yr, and plans that gather them in stages."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.experiment.model import Experiment


def known_exposure(experiment: Experiment) -> float:
    if experiment.exposure is None:
        raise InputError(
            f"{experiment.name} does not say what its exposure is in kt·MW·yr, since AEDL gives @power no unit. "
            "State it with --nominal-exposure, or as `exposure` in the config or in load_experiment; "
            "or give multiples of the exposure"
        )
    return experiment.exposure


class Stage(BaseModel):
    """One period of a run plan, for ``staged``, ``against_exposure`` and ``exposure_to_reach``.

    Attributes:
        years: How long the period lasts.
        mass: The detector's mass, in kt.
        power: The beam power, in MW.
        antineutrino_fraction: The share of the running that is in antineutrino mode. By default it is the definition's
            own.

    >>> import nuosc_dnn as nd
    >>> nd.Stage(years=3, mass=20, power=1.2)
    Stage(years=3.0, mass=20.0, power=1.2, antineutrino_fraction=None)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    years: float = Field(gt=0)
    mass: float = Field(gt=0)
    power: float = Field(gt=0)
    antineutrino_fraction: float | None = Field(None, ge=0, le=1)


def staged(experiment: Experiment, plan: Sequence[Stage], years: float) -> Experiment:
    """Make a copy of a beam experiment with the exposure that a run plan has gathered after some years.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        plan: The stages of the run plan, in their order.
        years: The time since the start of the plan. It cannot be longer than the plan.

    >>> import nuosc_dnn as nd
    >>> plan = [nd.Stage(years=2, mass=20, power=1.2), nd.Stage(years=5, mass=40, power=1.2)]
    >>> round(nd.staged(nd.load_experiment("dune"), plan, years=3).exposure)
    96
    """
    if any(setup.atmosphere for setup in experiment.setups):
        raise InputError("a run plan is for a beam. For atmospheric neutrinos, give exposures in kt·yr or multiples")
    if not 0 < years <= (length := sum(stage.years for stage in plan)) * (1 + 1e-12):
        raise InputError(f"the run plan lasts {length:g} years, and {years:g} are asked for")
    starts = np.cumsum([0, *(stage.years for stage in plan)])
    gathered = np.clip(years - starts[:-1], 0, np.diff(starts)) * [stage.mass * stage.power for stage in plan]
    fraction = None
    if any(stage.antineutrino_fraction is not None for stage in plan):
        own = experiment.antineutrino_fraction
        fractions = [own if stage.antineutrino_fraction is None else stage.antineutrino_fraction for stage in plan]
        fraction = float(np.average(fractions, weights=gathered))
    return experiment.scaled(gathered.sum() / known_exposure(experiment), antineutrino_fraction=fraction)
