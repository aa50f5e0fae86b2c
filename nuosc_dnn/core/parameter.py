"""A parameter of a fit."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """A named quantity that a fit can vary. Within an experiment, parameters of one name are one parameter.

    Its prior is a Gaussian of ``width`` around ``center``. An infinite width leaves it free, and 0 fixes it.
    """

    name: str
    width: float = math.inf
    center: float = 0.0
