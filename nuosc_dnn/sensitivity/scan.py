"""What the results of scans have in common."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.result import Result
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.minima import Minima, load_kernels
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.oscillation.parameters import Quantity, shown

MOST_POINTS = 100_000


class Scan(Result):
    """The base of all results that consist of many fits, one for each point, such as ``profile`` gives.

    Attributes:
        experiment: The name of the experiment.
        chi2: The χ² or Δχ² of each point.
        best_fit: The fitted value of each parameter at each point, nuisance parameters included.
        converged: Whether each fit converged. For a grid, the list is flattened.
        seconds: How long the scan took.
        notes: What a reader should know about how the result came about.
    """

    experiment: str
    chi2: StoredArray
    best_fit: dict[str, StoredArray]
    converged: list[bool]
    seconds: float
    notes: list[str]

    @property
    def significance(self) -> Array:
        """√Δχ², in σ."""
        return np.sqrt(self.chi2)

    def best_fit_cells(self, point: int, names: Sequence[str]) -> list[str]:
        """Give the cells of a table's row that show one point's best fit, and whether it converged.

        Args:
            point: The number of the point.
            names: The parameters to show.

        >>> import nuosc_dnn as nd
        >>> nd.cp_violation(nd.load_experiment("dune"), values=[0]).best_fit_cells(0, ["theta23"])
        ['49.62', 'yes']
        """
        cells = [shown(name, self.best_fit[name].flat[point]) for name in names]
        return [*cells, "yes" if self.converged[point] else "NO"]


class Run:
    """A scan under way, with the model that it fits and the time at which it began."""

    def __init__(self, experiment: Experiment, by_dm32: bool = False) -> None:
        load_kernels()
        self._start = perf_counter()
        self.model = FitModel(experiment, by_dm32=by_dm32)

    def fields(self, minima: Minima, shape: tuple[int, ...] = (-1,), notes: Sequence[str] = ()) -> dict[str, Any]:
        """The fields that every ``Scan`` has, from the minima of its points."""
        experiment, columns = self.model.experiment, dict(zip(self.model.names, minima.parameters.T, strict=True))
        columns["dm31"] = columns["dm31"] + self.model.by_dm32 * columns["dm21"]
        return {
            "seconds": perf_counter() - self._start,
            "experiment": experiment.name,
            "chi2": np.maximum(minima.chi2, 0).reshape(shape),
            "best_fit": {name: values.reshape(shape) for name, values in columns.items()},
            "converged": minima.converged.tolist(),
            "notes": [*notes, *experiment.notes],
            "provenance": experiment.record(),
        }


def check_count(what: str, count: int, least: int = 1, most: int = MOST_POINTS) -> int:
    if np.ndim(count):
        raise InputError(f"give the number of {what}, and not a list of them")
    if not least <= count <= most:
        raise InputError(f"the number of {what} must be from {least} to {most:,}, not {count:,}")
    return count


def parameter_values(quantity: Quantity, values: ArrayLike | Sequence[float | str]) -> Array:
    """Read values that are numbers or text such as ``40deg``, and refuse any outside the parameter's range."""
    given = np.ravel(np.array(values, dtype=object))
    check_count("points", len(given))
    return np.array([quantity.checked(value) for value in given])
