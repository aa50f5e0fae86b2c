"""The Earth as shells of constant density, and the paths of atmospheric neutrinos through it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.oscillation.cells import Trajectory
from nuosc_dnn.oscillation.propagation import KILOMETRE, POTENTIAL

PRODUCTION_HEIGHT = 15.0  # km
CORE_RADIUS = 3480.0  # km
ELECTRON_FRACTIONS = 0.466, 0.494  # in the core, and outside it

_RADIUS = 6371.0
_MOST_SHELLS = 1000
# PREM (Dziewonski and Anderson, 1981): each region's outer radius, the number of shells that it is cut into here, and
# its density in rising powers of r / 6371 km. The crust reaches the surface, since the detector is not under an ocean.
_PREM = (
    (1221.5, 1, (13.0885, 0, -8.8381)),
    (3480.0, 4, (12.5815, -1.2638, -3.6426, -5.5281)),
    (5701.0, 6, (7.9565, -6.4761, 5.5283, -3.0807)),
    (5771.0, 1, (5.3197, -1.4836)),
    (5971.0, 1, (11.2494, -8.0298)),
    (6151.0, 1, (7.1089, -3.8045)),
    (6346.6, 1, (2.6910, 0.6924)),
    (6356.0, 1, (2.9,)),
    (6371.0, 1, (2.6,)),
)


@dataclass(frozen=True, eq=False)
class Earth:
    """The Earth as spherical shells, with a detector on the outermost one. Make one with ``prem``, ``of`` or ``read``.

    Attributes:
        radii: The outer radius of each shell in km, from the centre outwards.
        densities: The density of each shell, in g/cm³.
        electron_fractions: The number of electrons per nucleon in each shell.
        production_height: The height in the atmosphere at which neutrinos are made, in km.

    >>> import nuosc_dnn as nd
    >>> path = nd.Earth.prem().trajectory(-1.0)
    >>> round(path.length), round(path.densities.max())
    (12757, 13)
    """

    radii: Array
    densities: Array
    electron_fractions: Array
    production_height: float = PRODUCTION_HEIGHT

    @classmethod
    def of(
        cls,
        radii: ArrayLike,
        densities: ArrayLike,
        electron_fractions: ArrayLike | None = None,
        production_height: float = PRODUCTION_HEIGHT,
    ) -> "Earth":
        """Make an Earth from shells of your own, which may be in any order.

        Args:
            radii: Each shell's outer radius, in km.
            densities: Each shell's density, in g/cm³.
            electron_fractions: Electrons for each nucleon. By default 0.466 in the core, and 0.494 outside it.
            production_height: Where the neutrinos are made, in km above the surface.

        >>> Earth.of([3480, 6371], [11.5, 4.5]).electron_fractions
        array([0.466, 0.494])
        """
        outer = np.atleast_1d(np.asarray(radii, float))
        if electron_fractions is None:
            electron_fractions = np.where(outer < 1.01 * CORE_RADIUS, *ELECTRON_FRACTIONS)
        try:
            columns = np.array(np.broadcast_arrays(outer, densities, electron_fractions), float)
        except ValueError:
            raise InputError("each shell needs one radius, one density and one electron fraction") from None
        outer, mass, electrons = columns[:, np.argsort(outer)][:, np.sort(outer) != 0]
        if not (0 < len(outer) <= _MOST_SHELLS and outer[0] > 0 and 6000 < outer[-1] < 6500):
            raise InputError(
                f"the Earth needs 1 to {_MOST_SHELLS} shells, with radii first, in km, that reach to about 6371"
            )
        if not np.diff(outer).all():
            raise InputError("two shells have the same radius. Give each shell once, by its outer radius")
        if not (((mass >= 0) & (mass < 100)).all() and ((electrons > 0) & (electrons <= 1)).all()):
            raise InputError("densities are in g/cm³, and electron fractions lie between 0 and 1")
        if not 0 < production_height <= 100:
            raise InputError(f"the production height is in km, above 0 and up to 100, not {production_height:g}")
        return cls(outer, mass, electrons, float(production_height))

    @classmethod
    def prem(cls, production_height: float = PRODUCTION_HEIGHT) -> "Earth":
        """Make the Preliminary Reference Earth Model (PREM), in 17 shells that each have their true mass.

        Args:
            production_height: Where the neutrinos are made, in km above the surface.

        >>> len(Earth.prem().radii)
        17
        """
        radii, densities = [0.0], []
        for outer, shells, powers in _PREM:
            edges = np.linspace(radii[-1], outer, shells + 1) / _RADIUS
            masses = np.polynomial.Polynomial([0, 0, *powers]).integ()(edges)
            densities += list(3 * np.diff(masses) / np.diff(edges**3))
            radii += [*(edges[1:-1] * _RADIUS), outer]
        return cls.of(radii[1:], densities, production_height=production_height)

    @classmethod
    def read(cls, path: str | Path, production_height: float = PRODUCTION_HEIGHT) -> "Earth":
        """Read an Earth from a text file with one row for each shell.

        Args:
            path: The file. A row holds the outer radius in km, the density in g/cm³ and, if you like, the electron
                fraction. Titles above the rows, and comments after a ``#``, are skipped.
            production_height: Where the neutrinos are made, in km above the surface.

        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     file = Path(folder, "earth.csv")
        ...     _ = file.write_text("radius, density\\n3480, 11.5\\n6371, 4.5")
        ...     Earth.read(file).densities.tolist()
        [11.5, 4.5]
        """
        try:
            text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
            lines = (re.sub('[,;"]', " ", line.partition("#")[0]).split() for line in text.splitlines())
            rows = [cells for cells in lines if cells]
            # A title or the columns' names are mostly words. A row with a typing error is not, and must not be skipped.
            while rows and 2 * sum(bool(re.match(r"[-+.]*\d", cell)) for cell in rows[0]) < len(rows[0]):
                del rows[0]
            if {len(cells) for cells in rows} not in ({2}, {3}):
                raise InputError("every row needs a radius and a density, and may have an electron fraction")
            radii, densities, *electrons = np.array(rows, float).T
            return cls.of(radii, densities, electrons[0] if electrons else None, production_height)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (InputError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None

    def half_chords(self, cos_zenith: Array) -> tuple[Array, Array]:
        """Compute how far neutrinos travel through the air, and through each shell on the way to their deepest point.

        Args:
            cos_zenith: An array of directions, from 1 for straight above to −1 for straight below.

        Returns:
            The km of air for each direction, and the km in the shells as [direction, shell].

        >>> air, shells = Earth.of([3480, 6371], [11.5, 4.5]).half_chords(np.array([-1.0]))
        >>> air.tolist(), shells.tolist()
        ([15.0], [[3480.0, 2891.0]])
        """
        surface, top = self.radii[-1], self.radii[-1] + self.production_height
        closest = surface**2 * (1 - cos_zenith**2)  # the square of the least distance from the centre
        reach = np.sqrt(np.maximum(self.radii**2 - closest[:, None], 0)) * (cos_zenith < 0)[:, None]
        return np.sqrt(top**2 - closest) - surface * np.abs(cos_zenith), np.diff(reach, prepend=0)

    def trajectory(self, cos_zenith: float, tolerance: float = 0.0) -> Trajectory:
        """Give the layers that a neutrino crosses on its way to the detector, beginning with the air.

        Args:
            cos_zenith: Its direction, from 1 for straight above to −1 for straight below.
            tolerance: If it is above 0, neighbouring layers are merged into one of their mean density, as long as the
                phase that the matter adds is nowhere off by more than this many radians.

        >>> Earth.of([3480, 6371], [11.5, 4.5]).trajectory(-1.0).lengths.tolist()
        [15.0, 2891.0, 6960.0, 2891.0]
        """
        (air,), (halves,) = self.half_chords(np.array([cos_zenith]))
        crossed = np.flatnonzero(halves)
        shells, lengths = np.append(crossed[:0:-1], crossed), halves * (1 + (halves.cumsum() == halves))
        distances, densities = (
            np.append(first, each[shells]) for first, each in ((air, lengths), (0.0, self.densities))
        )
        path = Trajectory(distances, densities, np.append(0.5, self.electron_fractions[shells]))
        return _merged(path, tolerance) if tolerance else path


def _merged(path: Trajectory, tolerance: float) -> Trajectory:
    """Merge the layers into the fewest that keep within the tolerance. Of equally few, take the most accurate."""
    columns = path.lengths, path.lengths * path.densities, path.lengths * path.densities * path.electron_fractions
    distance, mass, electrons = (np.append(0, each.cumsum()) for each in columns)
    phase = 2 * POTENTIAL * KILOMETRE * electrons
    costs, before = np.zeros(len(distance)), np.zeros(len(distance), int)
    for end in range(1, len(distance)):
        slopes = (phase[end] - phase[:end]) / (distance[end] - distance[:end])
        misses = np.triu(phase[:end] - phase[end] + np.outer(slopes, distance[end] - distance[:end]))
        errors = np.abs(misses).max(axis=1) / tolerance
        options = np.where(errors <= 1, costs[:end] + 1 + errors / len(distance), np.inf)
        before[end], costs[end] = options.argmin(), options.min()
    ends = [len(distance) - 1]
    while ends[0]:
        ends.insert(0, int(before[ends[0]]))
    lengths, masses, charges = (np.diff(each[ends]) for each in (distance, mass, electrons))
    return Trajectory(lengths, masses / lengths, np.divide(charges, masses, out=0 * masses + 0.5, where=masses > 0))
