"""A parameter of a fit."""

import math
from dataclasses import KW_ONLY, dataclass

from nuosc_dnn.core.errors import InputError


@dataclass(frozen=True)
class Parameter:
    """A named quantity that a fit can vary. Within an experiment, parameters of one name are one parameter.

    Args:
        name: Its name, as options, configs and results spell it.
        width: The width of its Gaussian prior. An infinite width means no prior, and 0 fixes the parameter.
        center: The centre of the prior. In an oscillation model, this is also the parameter's default true value.
        bounds: The lowest and the highest value that it can take.
        period: Its period, which is 2π for a phase. Fits then start from four points around the circle.
        phase: If it is the modulus of a complex number, the name of that number's phase. While the phase is free, fits
            keep the modulus from becoming negative.
        step: About how far it can move before χ² stops being a parabola. Give it for a parameter that is far from 1.
        starts: The values from which fits start, besides the truth, so that they find each of several minima.
        is_logarithmic: Whether it ranges over many powers of ten. Fits then search all of ``starts`` for it first.
        symbol: How tables and plots write it.
        unit: The unit in which tables and plots show it. An angle has the unit ``°``, and is in radians elsewhere.
        display_factor: The factor that converts its value to that unit.

    >>> Parameter("decay_rate", bounds=(0, 10), step=0.1).label
    'decay_rate'
    """

    name: str
    width: float = math.inf
    center: float = 0.0
    _: KW_ONLY
    bounds: tuple[float, float] = (-math.inf, math.inf)
    period: float = 0.0
    phase: str = ""
    step: float = 1.0
    starts: tuple[float, ...] = ()
    is_logarithmic: bool = False
    symbol: str = ""
    unit: str = ""
    display_factor: float = 1.0

    def __post_init__(self) -> None:
        if not (self.bounds[0] <= self.center <= self.bounds[1] and self.step > 0):
            raise InputError(f"the parameter {self.name} needs a center within its bounds, and a positive step")

    @property
    def label(self) -> str:
        """The symbol, with the unit of tables and plots."""
        return (self.symbol or self.name) + (f" [{self.unit}]" if self.unit else "")

    @property
    def is_angle(self) -> bool:
        """Whether it is an angle, which is shown in degrees."""
        return self.unit == "°"
