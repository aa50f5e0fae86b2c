"""Fluxes of atmospheric neutrinos: a built-in formula, and tables in Honda's layout.

A flux is a function of energies in GeV and of cosines of the zenith angle, which are 1 for neutrinos from above. It
returns neutrinos / (m² s sr GeV) as [ν or ν̄, e or μ, direction, energy].
"""

import gzip
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

AtmosphericFlux = Callable[[Array, Array], Array]

ENERGY_RANGE = (0.1, 1e4)  # GeV, of the formula

_MOST_CHARACTERS = 50_000_000
_RANGE = r"\s*=\s*(-?[\d.]+)\s*--\s*(-?[\d.]+)"
_ZENITH, _AZIMUTH = (re.compile(name + _RANGE, re.IGNORECASE) for name in ("cosZ", "phi_Az"))
_COLUMNS = ("nue", "numu", "nuebar", "numubar")
_USUAL_COLUMNS = ["numu", "numubar", "nue", "nuebar"]

# The coefficients of `_terms` in ln(E³ flux), for νe, νμ, ν̄e and ν̄μ. They are fitted to the table of Honda et al.
# (arXiv:1502.03916) for the South Pole at solar minimum.
# fmt: off
_COEFFICIENTS = np.array([
    [3.064, -0.483, -1.483, 0.446, -0.079, 0.008, 0.006, -0.614, -1.174, 0.548, 0.117,
     -0.257, -0.039, -0.156, 0.332, -0.159, -0.076, 0.017, 0.062, 0.070, -0.031, 0.019,
     -0.066, 0.052, -2.665, 0.308, 0.633, -0.378, 3.799, -0.592, 0.247],
    [5.155, 0.577, -0.852, 0.129, -0.140, 0.056, -0.015, -0.664, -0.141, -0.425, 0.131,
     -0.064, -0.006, 0.025, -0.152, 0.092, -0.046, 0.010, 0.034, 0.027, 0.051, 0.000,
     -0.018, 0.015, -2.690, 0.765, 0.789, -0.709, 0.712, -0.764, 0.367],
    [2.871, -0.612, -1.491, 0.424, -0.071, 0.004, 0.010, -0.709, -1.070, 0.564, 0.077,
     -0.254, -0.004, -0.118, 0.284, -0.176, -0.048, 0.026, 0.054, 0.070, -0.018, 0.028,
     -0.059, 0.039, -2.481, 0.514, 0.500, -0.386, 3.744, -0.389, -0.110],
    [4.887, 0.331, -0.963, 0.177, -0.139, 0.051, -0.010, -0.691, -0.260, -0.241, 0.084,
     -0.087, 0.018, 0.012, -0.096, 0.038, -0.030, 0.015, 0.033, 0.032, 0.046, 0.005,
     -0.022, 0.016, -2.768, 0.801, 0.816, -0.717, 1.523, -0.884, 0.214],
])
# fmt: on


def _terms(energies: Array, cosines: Array) -> Array:
    """The terms of the flux formula, as [direction, energy, term].

    They are polynomials in ln E and √|cos θ|, and two geomagnetic effects that fade above a few GeV.
    """
    along, cosine = (np.log10(energies) - 1.5) / 2.5, cosines[:, None, None]
    height = 2 * np.sqrt(np.abs(cosine)) - 1
    shapes = (6, height**0), (5, height), (5, 2 * height**2 - 1), (2, 4 * height**3 - 3 * height), (1, cosine)
    smooth = (chebvander(along, degree) * shape for degree, shape in shapes)
    # Neutrinos from below that were made near the geomagnetic equator, where the field keeps slow cosmic rays out.
    depth = np.maximum(-cosine, 0) ** 2.2
    cut_off, horizon = (4 * depth * (1 - depth)) ** 2, (1 - np.abs(cosine)) ** 8
    fading = (1 + energies[:, None] / [1, 5, 100]) ** -2
    return np.concatenate([*smooth, cut_off * fading[:, :2], cut_off**2 * fading[:, :2], horizon * fading], axis=2)


def built_in_flux(energies: Array, cosines: Array) -> Array:
    """The flux at a site with a low geomagnetic cut-off, such as the South Pole or Homestake."""
    _check_range(energies, *ENERGY_RANGE)
    centers = np.linspace(-0.95, 0.95, 20)  # the formula gives the means of the table's bins
    values = np.exp(_terms(energies, centers) @ _COEFFICIENTS.T) / energies[:, None] ** 3
    return _between(cosines, centers, values)


def _check_range(energies: Array, low: float, high: float) -> None:
    if energies.min() < low / 1.1 or energies.max() > high * 1.15:  # a table may list its bins' centres
        raise InputError(f"the flux is known from {low:g} to {high:g} GeV, so true_energies must lie within that")


def _between(cosines: Array, centers: Array, values: Array) -> Array:
    """Interpolate [direction, energy, species] between the zenith bins, linearly so as to keep the total."""
    weights = np.array([np.interp(cosines, centers, each) for each in np.eye(len(centers))])
    return np.einsum("cd,ces->sde", weights, values).reshape(2, 2, len(cosines), -1)


@dataclass(frozen=True, eq=False)
class FluxTable:
    """A flux from a table.

    Its ``values`` are [direction, energy, species] at the centres of the zenith bins, averaged over the azimuth.
    """

    energies: Array
    cosines: Array
    values: Array

    def __call__(self, energies: Array, cosines: Array) -> Array:
        _check_range(energies, self.energies[0], self.energies[-1])
        known, logs = np.log(self.energies), np.log(np.maximum(self.values, 1e-300))
        upper = np.clip(np.searchsorted(self.energies, energies), 1, len(known) - 1)
        share = ((np.log(energies) - known[upper - 1]) / np.diff(known)[upper - 1])[:, None]
        return _between(cosines, self.cosines, np.exp((1 - share) * logs[:, upper - 1] + share * logs[:, upper]))


def _blocks(text: str) -> dict[tuple[float, ...], list[tuple[float, list[list[float]]]]]:
    """For each range of the zenith, its blocks: the width of each in azimuth, and its rows in the order of ours."""
    blocks: dict[tuple[float, ...], list[tuple[float, list[list[float]]]]] = defaultdict(list)
    rows: list[list[float]] | None = None
    names = _USUAL_COLUMNS
    for number, line in enumerate(text.splitlines(), start=1):
        cells = re.sub('[,;"]', " ", line.partition("#")[0]).lower().split()
        try:
            if zenith := _ZENITH.search(line):
                azimuth, rows = _AZIMUTH.search(line), []
                width = abs(float(azimuth[2]) - float(azimuth[1])) if azimuth else 360.0
                blocks[tuple(sorted(map(float, zenith.groups())))].append((width, rows))
            elif set(_COLUMNS) <= set(cells):
                names = [cell for cell in cells if cell in _COLUMNS]
            elif rows is not None and cells and re.match(r"[-+.]*\d", cells[0]):
                energy, *fluxes = map(float, cells)
                named = dict(zip(names, fluxes, strict=True))
                rows.append([energy, *(named[name] for name in _COLUMNS)])
        except ValueError:
            raise InputError(f"line {number} is not an energy and four fluxes: {line.strip()[:60]!r}") from None
    return blocks


def _table(text: str) -> FluxTable:
    if not (blocks := _blocks(text)):
        raise InputError("this is not in Honda's layout, whose blocks begin like 'average flux in [cosZ = 0.9 -- 1.0'")
    ranges = np.array(sorted(blocks))
    if not np.allclose(np.append(ranges[:, 0], 1), np.append(-1, ranges[:, 1])):
        raise InputError("the zenith bins do not cover cosZ from -1 to 1. Is the file cut short?")
    energies = [[row[0] for row in rows] for each in blocks.values() for _, rows in each]
    if any(each != energies[0] for each in energies) or len(energies[0]) < 2 or min(np.diff([0, *energies[0]])) <= 0:
        raise InputError("every block must list the same rising energies. Is the file cut short?")
    values = []
    for key in sorted(blocks):
        widths, rows = zip(*blocks[key], strict=True)
        if abs(sum(widths) - 360) > 1:
            raise InputError(
                f"the blocks of cosZ = {key[0]:g} to {key[1]:g} cover {sum(widths):g}° of azimuth, not 360°"
            )
        if not (np.isfinite(rows).all() and np.min(rows) >= 0):
            raise InputError("fluxes must be finite and not negative")
        values.append(np.average(rows, axis=0, weights=widths)[:, 1:])
    return FluxTable(np.array(energies[0]), ranges.mean(axis=1), np.array(values))


def read_atmospheric_flux(path: Path) -> FluxTable:
    """Read a flux table in Honda's layout, with or without bins of azimuth. The file may be gzipped."""
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(_MOST_CHARACTERS)
        if len(text) == _MOST_CHARACTERS:
            raise InputError(f"it is longer than the limit of {_MOST_CHARACTERS:,} characters")
        return _table(text)
    except (InputError, OSError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
