"""What is known about the oscillation parameters from elsewhere: priors, bounds, and tables of χ²."""

import hashlib
import inspect
import lzma
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, naming, unknown_name
from nuosc_dnn.oscillation.parameters import Parameters, Quantity, described

# Gaussian widths around the truth, as in the DUNE TDR. The density's is relative.
DEFAULT_PRIORS = {"theta12": 0.0135769, "theta13": 0.00225, "dm21": 2.0692e-6, "density_scale": 0.02}
ORDERINGS = {"normal": (0.0, 1.0), "inverted": (-1.0, 0.0)}
OCTANTS = {"lower": (0.0, math.pi / 4), "upper": (math.pi / 4, math.pi / 2)}

GaussianPrior = float | str | Sequence[float | str] | Mapping[str, float | str] | None

_PLUS_MINUS = re.compile(r"\+-|\+/-|±")
_NUFIT_AXES: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "T12": ("sin2_theta12", np.asarray),
    "T13": ("sin2_theta13", np.asarray),
    "T23": ("sin2_theta23", np.asarray),
    "DCP": ("delta_cp", np.radians),
    "DMS": ("dm21", lambda logarithm: 10.0**logarithm),
    "DMA": ("dm31", lambda thousandths: 1e-3 * thousandths),
}


def center_and_width(quantity: Quantity, given: GaussianPrior) -> tuple[float | None, float]:
    """Read a prior from a width, a pair, ``"0.022 +- 0.0006"`` or ``{"center": …, "width": …}``. None is no prior."""
    if given is None:
        return None, math.inf
    parts: Any = _PLUS_MINUS.split(given) if isinstance(given, str) else given
    if isinstance(parts, Mapping):
        named = {str(key).lower().replace("centre", "center"): value for key, value in parts.items()}
        parts = [named[key] for key in ("center", "width") if key in named] if "width" in named else []
        parts = parts if len(parts) == len(named) else []
    parts = list(parts) if isinstance(parts, Sequence) else [parts]
    if len(parts) not in (1, 2):
        raise InputError(f"the prior on {quantity.name} takes a width, or a center and a width, and not {given}")
    width = quantity.parse(parts[-1])
    if width < 0:
        raise InputError(f"the prior on {quantity.name} has a negative width, {parts[-1]}")
    return quantity.checked(parts[0]) if len(parts) == 2 else None, width


@dataclass(frozen=True, eq=False)
class PriorTable:
    """A χ² of one or two quantities on a grid, such as a global fit publishes. Give it to ``with_prior``.

    It is interpolated by cubic splines. Beyond the grid, it rises from the edge by 1 for the first step of the grid,
    and then as the square of the distance. A phase wraps around.

    Args:
        axes: The rising values of each quantity, by its name, such as ``sin2_theta23`` or ``delta_cp``.
        chi2: With one dimension for each axis.

    >>> values = np.linspace(0.02, 0.024, 9)
    >>> table = PriorTable({"sin2_theta13": values}, ((values - 0.022) / 0.0005) ** 2)
    >>> round(table(0.02225), 6)
    0.25
    """

    axes: Mapping[str, ArrayLike]
    chi2: ArrayLike
    source: str = "a table"

    def __post_init__(self) -> None:
        if len(self.axes) not in (1, 2) or np.shape(self.chi2) != tuple(np.size(each) for each in self._grids):
            raise InputError("a table of χ² needs one or two axes, and a value at each point of their grid")
        if not all(each.ndim == 1 and len(each) > 3 and (np.diff(each) > 0).all() for each in self._grids):
            raise InputError("each axis of a table of χ² needs at least four values, which rise")
        if not np.isfinite(np.asarray(self.chi2, float)).all():
            raise InputError("a table of χ² must be finite")

    @cached_property
    def _grids(self) -> list[Array]:
        return [np.asarray(each, float) for each in self.axes.values()]

    @cached_property
    def _periods(self) -> list[float]:
        return [described(name).period for name in self.axes]

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import NdBSpline, make_interp_spline

        knots, coefficients = [], np.asarray(self.chi2, float)
        for axis, (grid, period) in enumerate(zip(self._grids, self._periods, strict=True)):
            points, values = grid, np.moveaxis(coefficients, axis, 0)
            if period:  # the first value comes again after one turn
                within = np.flatnonzero(grid < grid[0] + period * (1 - 1e-6))
                points, values = np.append(grid[within], grid[0] + period), values[[*within, 0]]
            spline = make_interp_spline(points, values, bc_type="periodic" if period else None)
            knots.append(spline.t)
            coefficients = np.moveaxis(spline.c, 0, axis)
        return NdBSpline(tuple(knots), coefficients, 3)

    def __call__(self, *values: float) -> float:
        inside, wall = [], 0.0
        for value, grid, period in zip(values, self._grids, self._periods, strict=True):
            at = grid[0] + (value - grid[0]) % period if period else min(max(value, grid[0]), grid[-1])
            wall += 0.0 if period else ((value - at) * (len(grid) - 1) / (grid[-1] - grid[0])) ** 2
            inside.append(at)
        return float(self._spline(inside) + wall)

    @classmethod
    def read(cls, path: str | Path, quantities: str | Sequence[str]) -> "PriorTable":
        """Read a table from a text file, which may be compressed as ``.xz``.

        Args:
            path: Each line has the one or two quantities, in radians and eV², and then χ². ``#`` starts a comment.
            quantities: Their names. Or, for a file of NuFIT's, the name of a projection in it, such as ``T23/DCP``.

        >>> import nuosc_dnn as nd
        >>> file = getfixture("tmp_path") / "reactors.txt"
        >>> _ = file.write_text("0.13 4\\n0.14 1\\n0.15 0\\n0.16 1\\n0.17 4\\n")
        >>> round(nd.PriorTable.read(file, "theta13")(0.165), 2)
        2.25
        """
        from nuosc_dnn.events.tables.dialect import rows_of_numbers  # which loads pyarrow

        names = re.split(r"\s*[/,]\s*", quantities) if isinstance(quantities, str) else list(quantities)
        with naming(path):
            try:
                content = (
                    lzma.decompress(Path(path).read_bytes()) if Path(path).suffix == ".xz" else Path(path).read_bytes()
                )
            except lzma.LZMAError as error:
                raise InputError(str(error)) from None
            text, is_nufit = (
                content.decode("utf-8-sig", errors="replace"),
                all(name.upper() in _NUFIT_AXES for name in names),
            )
            *columns, chi2 = rows_of_numbers(
                _projection(text.splitlines(), "/".join(names).upper()) if is_nufit else text
            ).T
            if len(columns) != len(names):
                raise InputError(
                    f"has {len(columns) + 1} columns, and not {', '.join(names)} and χ², with decimal points"
                )
            if is_nufit:
                columns = [_NUFIT_AXES[name.upper()][1](each) for name, each in zip(names, columns, strict=True)]
                names = [_NUFIT_AXES[name.upper()][0] for name in names]
                # In the inverted ordering, NuFIT gives Δm²32.
                names = [
                    "dm32" if (name, each[0] < 0) == ("dm31", True) else name
                    for name, each in zip(names, columns, strict=True)
                ]
            grids, places = zip(*(np.unique(each, return_inverse=True) for each in columns), strict=True)
            if math.prod(map(len, grids)) != len(chi2):
                raise InputError("the points must fill a rectangular grid, each once")
            values = np.full([len(each) for each in grids], np.nan)
            values[places] = chi2
            return cls(
                dict(zip(names, grids, strict=True)),
                values,
                f"{Path(path).name} ({hashlib.sha256(content).hexdigest()[:8]})",
            )


def _projection(lines: Sequence[str], name: str) -> str:
    heads = {number: line.split()[1] for number, line in enumerate(lines) if re.match(r"# \S+ projection", line)}
    if name not in heads.values():
        raise unknown_name("projection", name, heads.values())
    first = next(number for number, head in heads.items() if head == name)
    return "\n".join(lines[first : min((number for number in heads if number > first), default=None)])


@dataclass(frozen=True)
class ExternalPrior:
    """A term of χ² that a function or a table gives."""

    quantities: tuple[str, ...]
    function: Callable[..., float]
    source: str

    @classmethod
    def of(cls, given: Callable[..., float]) -> "ExternalPrior":
        if isinstance(given, PriorTable):
            return cls(tuple(given.axes), given, given.source)
        arguments = inspect.signature(given).parameters.values()
        names = tuple(each.name for each in arguments if each.default is each.empty)
        return cls(names, given, f"the function {getattr(given, '__name__', type(given).__name__)}")


@dataclass(frozen=True)
class Constraints:
    """All that limits a fit besides the widths of the Gaussian priors."""

    centers: Mapping[str, float] = field(default_factory=dict)  # of the priors that are not centred on the truth
    free: frozenset[str] = frozenset()  # the parameters of new physics that float without a prior
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    external: tuple[tuple[ExternalPrior, ExternalPrior], ...] = ()  # in the normal ordering, and in the inverted one

    def check(self, name: str, values: ArrayLike) -> None:
        """Refuse to fix or scan a parameter outside its bounds."""
        low, high = self.bounds.get(name, (-math.inf, math.inf))
        if not (low - 1e-9 <= np.asarray(values)).all() or not (np.asarray(values) <= high + 1e-9).all():
            raise InputError(f"{name} is given a value outside its bounds, its ordering or its octant")

    def notes_on(self, truth: Parameters) -> list[str]:
        values = truth.as_dict()
        return [
            f"The true {name} lies outside the range in which the fit is held, so this is a fit of a wrong hypothesis. "
            "For a forecast with the truth inside it, change the truth too, as with --set."
            for name, (low, high) in self.bounds.items()
            if not low <= values.get(name, low) <= high
        ]

    def settings(self) -> dict[str, Any]:
        """The constraints as plain values, for the provenance of a result."""
        external = [[f"{', '.join(each.quantities)} from {each.source}" for each in pair] for pair in self.external]
        found = {"prior_centers": dict(self.centers), "free": sorted(self.free), "bounds": dict(self.bounds)}
        return {name: value for name, value in (found | {"external_priors": external}).items() if value}
