"""The shapes of neutrino fluxes, and the files that hold them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, naming, unknown_name
from nuosc_dnn.events.root_file import opened_root
from nuosc_dnn.events.tables.dialect import rows_of_numbers

FluxShape = Callable[[Array], ArrayLike]
"""A density as a function of the energy in GeV."""

FluxContents = Literal["density", "counts"]

_PER_ENERGY = re.compile(r"(/|per)[ (]*[GM]eV|[GM]eV\W*-\W*1|/ ?dE", re.IGNORECASE)
_GLOBES_COLUMNS = (12, 14, 16, -12, -14, -16)


@dataclass(frozen=True, eq=False)
class Flux:
    """A neutrino flux against energy. It is linear between the given energies, and zero beyond them.

    Attributes:
        energies: The energies, in GeV and in rising order.
        values: The flux per GeV at each energy, in any unit.

    >>> import nuosc_dnn as nd
    >>> import numpy as np
    >>> nd.Flux(np.array([1.0, 3.0]), np.array([4.0, 2.0]))(np.array([2.0, 5.0])).tolist()
    [3.0, 0.0]
    """

    energies: Array
    values: Array

    def __post_init__(self) -> None:
        if len(self.energies) != len(self.values) or len(self.values) < 2:
            raise InputError(
                f"a flux needs two or more points: {len(self.energies)} energies, {len(self.values)} values"
            )
        if not (np.isfinite(self.energies).all() and np.isfinite(self.values).all()):
            raise InputError("the flux holds NaN or infinity")
        if not (np.diff(self.energies) >= 0).all():
            raise InputError("a flux's energies come first, and must rise")

    def __call__(self, energy: Array) -> Array:
        """Give the flux per GeV at some energies.

        Args:
            energy: The energies, in GeV.

        >>> Flux(np.array([1.0, 3.0]), np.array([4.0, 2.0]))(np.array([1.5])).tolist()
        [3.5]
        """
        return np.interp(energy, self.energies, self.values, left=0, right=0)

    @classmethod
    def from_histogram(cls, edges: ArrayLike, densities: ArrayLike) -> "Flux":
        """Make a flux that is constant within each bin of a histogram.

        Args:
            edges: The edges of the bins, in GeV.
            densities: The flux per GeV in each bin.

        >>> Flux.from_histogram([1, 2, 4], [5.0, 3.0])(np.array([1.5, 3.0])).tolist()
        [5.0, 3.0]
        """
        return cls(np.repeat(edges, 2)[1:-1], np.repeat(densities, 2))


def read_flux(
    path: str | Path, histogram: str | None = None, contents: FluxContents | None = None
) -> Flux | Mapping[int, Flux]:
    """Read a ROOT histogram, a table of energy and flux per GeV, or a GLoBES flux file.

    Args:
        path: The file, with energies in GeV. A GLoBES file gives a flux for each neutrino's PDG code.
        histogram: The histogram's name, if a ROOT file has several.
        contents: Whether a histogram holds the flux per GeV ("density") or in each bin ("counts"). It is needed
            if the bins differ in width, unless the title of the vertical axis says "per GeV".

    >>> from importlib.resources import files
    >>> sorted(read_flux(files("nuosc_dnn") / "data/dune/flux_fhc.dat"))
    [-16, -14, -12, 12, 14, 16]
    """
    with naming(Path(path)):
        if contents not in (None, "density", "counts"):
            raise unknown_name("contents", str(contents), ("density", "counts"))
        content = Path(path).read_bytes()
        if content.startswith(b"root\0"):
            return _histogram(Path(path), histogram, contents)
        if contents == "counts":
            raise InputError("a table holds the flux per GeV. Only a ROOT histogram can hold counts")
        energies, *columns = rows_of_numbers(content.decode("utf-8-sig", errors="replace")).T
        if len(columns) == len(_GLOBES_COLUMNS):
            return {code: Flux(energies, values) for code, values in zip(_GLOBES_COLUMNS, columns, strict=True)}
        if len(columns) != 1:
            raise InputError(
                f"rows of {len(columns) + 1}, where a flux has 2 (GeV, flux) or GLoBES's 7 numbers, with decimal points"
            )
        return Flux(energies, columns[0])


def _histogram(path: Path, name: str | None, contents: FluxContents | None) -> Flux:
    with opened_root(path) as file:
        names = file.keys(cycle=False, filter_classname="TH1*")
        if name is None and len(names) != 1:
            raise InputError(f"say which histogram is the flux; the file has: {', '.join(names) or 'none'}")
        if name is not None and name not in names:
            raise unknown_name("histogram", name, names)
        histogram = file[name := name or names[0]]
        values, edges = histogram.to_numpy()
        is_titled_density = _PER_ENERGY.search(histogram.member("fYaxis").member("fTitle"))
    widths = np.diff(edges)
    if contents is None and not is_titled_density and not np.allclose(widths, widths[0], rtol=1e-3, atol=0):
        raise InputError(
            f"the bins of {name} differ in width. Say whether they hold the flux per GeV or in each bin: "
            f"{path.name}:{name}:density or {path.name}:{name}:counts (in read_flux, contents=)"
        )
    return Flux.from_histogram(edges, values / widths if contents == "counts" else values)
