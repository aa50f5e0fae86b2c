"""Oscillation models: three flavours, non-standard interactions, a sterile neutrino, and the user's own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import entry_points
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.kernels import Hook
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.core.structs import Struct
from nuosc_dnn.oscillation.diagonalisation import fill_table
from nuosc_dnn.oscillation.dual import LANES
from nuosc_dnn.oscillation.propagation import POTENTIAL
from nuosc_dnn.oscillation.table import DENSITY, NONE, Flights, ProbabilityTable, fill_means
from nuosc_dnn.oscillation.three_flavours import three_flavour_hook

ENTRY_POINTS = "nuosc_dnn.physics"
DENSITY_SCALE = Parameter("density_scale", center=1.0, bounds=(0, math.inf), step=0.3, symbol="density scale")

_DIFFERENCE = 1e-5  # for the derivatives of a user's function, a parameter moves by this fraction of its step
_IN_DEGREES: dict[str, Any] = {"unit": "°", "display_factor": 180 / math.pi}


def _angle(indices: str, center: float, step: float, *starts: float, phase: str = "") -> Parameter:
    limits: dict[str, Any] = {"bounds": (0, math.pi / 2), "step": step, "starts": starts, "phase": phase}
    return Parameter(f"theta{indices}", center=center, symbol=f"θ{indices}", **limits, **_IN_DEGREES)


def _phase(name: str, symbol: str, center: float = 0.0) -> Parameter:
    return Parameter(name, center=center, period=2 * math.pi, step=0.8, symbol=symbol, **_IN_DEGREES)


def _coupling(flavours: str, symbol: str, step: float, *starts: float) -> Parameter:
    phase = "" if symbol[0] == symbol[1] else f"phi_{flavours}"
    return Parameter(f"eps_{flavours}", bounds=(-10, 10), phase=phase, step=step, starts=starts, symbol=f"ε_{symbol}")


# The true values are the DUNE TDR's. A bound of 1 eV² is far above the splittings, and below a forgotten "e-3".
THREE_FLAVOURS = (
    _angle("12", 0.5903, 0.1),
    _angle("13", 0.15, 0.05),
    _angle("23", 0.866, 0.1),
    _phase("delta_cp", "δCP", -math.pi / 2),
    Parameter("dm21", center=7.39e-5, bounds=(0, 1), step=2e-5, symbol="Δm²21", unit="10⁻⁵ eV²", display_factor=1e5),
    Parameter("dm31", center=2.525e-3, bounds=(-1, 1), step=3e-4, symbol="Δm²31", unit="10⁻³ eV²", display_factor=1e3),
)


@dataclass(frozen=True)
class Physics:
    """An oscillation model: the six standard parameters, its own, and the probabilities that follow from them.

    ``nd.physics`` gives a model by its name. Make one of your own with ``from_hamiltonian`` or ``from_probabilities``,
    and put it into an experiment with ``with_physics``.

    Attributes:
        name: The name of the model.
        own_parameters: The parameters that it adds to the standard six.
        loses_neutrinos: Whether active neutrinos can disappear, so that the rate of neutral currents falls.
        acts_nearby: Whether it acts over short distances, so that a near detector sees it.

    >>> import nuosc_dnn as nd
    >>> "eps_emu" in nd.physics("nsi").names
    True
    """

    name: str
    own_parameters: tuple[Parameter, ...] = ()
    loses_neutrinos: bool = False  # so that neutral currents fall
    acts_nearby: bool = False  # so that a near detector sees it

    def __post_init__(self) -> None:
        for name in self.names:
            if self.names.count(name) > 1 or not name.isidentifier() or name != name.lower():
                raise InputError(f"the parameters of {self.name} need distinct names in lower case, unlike {name!r}")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """All parameters of the model: the standard six, and then its own."""
        return THREE_FLAVOURS + self.own_parameters

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of all parameters, in the same order."""
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def has_user_code(self) -> bool:
        """Whether the model calls a function of yours. Fits with such a model keep no checkpoints."""
        return False

    def table(self, flights: Flights, varied: Sequence[int], parameters: int) -> tuple[ProbabilityTable, Hook]:
        """Make the table of probabilities that a fit reads, and the call that fills it. Users need not call this.

        Args:
            flights: The energies and paths at which probabilities are needed.
            varied: The places of the parameters by which the table must hold derivatives.
            parameters: How many parameters there are, with the density scales.
        """
        table = ProbabilityTable.sized_for(flights, varied, parameters)
        fill_nodes = self._filler(table)
        averaged = Struct(table) if len(flights.means.records) else None

        def fill() -> None:
            fill_nodes()
            if averaged:
                fill_means(averaged)

        return table, Hook(fill)

    def _filler(self, table: ProbabilityTable) -> Callable[[], None]:
        raise InputError(f"a stored result does not hold the model of {', '.join(self.names[len(THREE_FLAVOURS) :])}")

    def _differences(self, table: ProbabilityTable, function: Callable[[Array], Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each [block, lane] that is in use, with what belongs there: the function's value, or a derivative."""
        at = function(table.point)
        for (block, lane), index in np.ndenumerate(table.lanes):
            if lane == 0:
                yield (block, lane), at
            elif index != NONE:
                moved = slice(len(self.names), None) if index == DENSITY else index
                parameter = DENSITY_SCALE if index == DENSITY else self.parameters[index]
                ends = np.array([table.point, table.point])
                ends[0, moved] -= _DIFFERENCE * parameter.step
                ends[1, moved] += _DIFFERENCE * parameter.step
                if index != DENSITY:
                    ends[:, moved] = ends[:, moved].clip(*parameter.bounds)
                yield (block, lane), (function(ends[1]) - function(ends[0])) / np.max(ends[1] - ends[0])

    def _named(self, point: Array) -> dict[str, float]:
        return dict(zip(self.names, point.tolist(), strict=False))

    @staticmethod
    def from_hamiltonian(
        name: str, parameters: Sequence[Parameter], term: Callable[..., ArrayLike], base: "str | Physics" = "standard"
    ) -> "Physics":
        """Make a model by adding a term to the Hamiltonian of another.

        Args:
            name: The model's name, as tables and the provenance show it.
            parameters: The new parameters. Each is fixed at its ``center`` unless it is set, scanned or freed.
            term: ``term(p, energy, potential, antineutrino)`` returns the Hermitian term in eV, in the flavour basis.
                ``p`` maps every parameter's name to its value. ``energy`` in GeV and the electrons' ``potential`` in eV
                are positive arrays of shape [n, 1, 1], so that a matrix times them has the right shape.
            base: The model to add it to: ``standard``, ``nsi`` or ``sterile``.

        >>> import nuosc_dnn as nd
        >>> def term(p, energy, potential, antineutrino):
        ...     return (-1 if antineutrino else 1) * p["a"] * 1e-14 * np.diag([0, 1, 0])
        >>> nd.Physics.from_hamiltonian("lorentz", [nd.Parameter("a")], term).names[-2:]
        ('dm31', 'a')
        """
        chosen = physics(base)
        chosen = _Hamiltonian(name) if chosen == STANDARD else chosen
        if not isinstance(chosen, _Hamiltonian):
            raise InputError(f"{chosen.name} gives probabilities and no Hamiltonian, so no term can be added to it")
        own = (*chosen.own_parameters, *parameters)
        return replace(chosen, name=name, own_parameters=own, acts_nearby=True, terms=(*chosen.terms, term))

    @staticmethod
    def from_probabilities(name: str, parameters: Sequence[Parameter], function: Callable[..., ArrayLike]) -> "Physics":
        """Make a model from a function that gives its probabilities, such as one with decay or decoherence.

        Args:
            name: The model's name, as tables and the provenance show it.
            parameters: The new parameters. Each is fixed at its ``center`` unless it is set, scanned or freed.
            function: ``function(p, energies, lengths, densities, antineutrino)`` returns P[energy, initial, final],
                with e, μ and τ first. ``p`` maps every parameter's name to its value, and the others are as for
                ``nd.probabilities``. Neutral currents follow the sum over the three final flavours.

        >>> import nuosc_dnn as nd
        >>> def absorbed(p, energies, lengths, densities, antineutrino):
        ...     path = energies, lengths, densities
        ...     return (1 - p["loss"]) * nd.probabilities(nd.Parameters.among(p), *path, antineutrino=antineutrino)
        >>> model = nd.Physics.from_probabilities("absorption", [nd.Parameter("loss", bounds=(0, 1))], absorbed)
        >>> float(nd.probabilities(nd.Parameters().under(model, loss=0.1), 2.5, 1300).sum(axis=-1).max().round(6))
        0.9
        """
        return _Probabilities(name, tuple(parameters), True, True, function=function)


class _ThreeFlavours(Physics):
    def table(self, flights: Flights, varied: Sequence[int], parameters: int) -> tuple[ProbabilityTable, Hook]:
        table = ProbabilityTable.sized_for(flights, [*range(len(THREE_FLAVOURS)), DENSITY], parameters)
        return table, three_flavour_hook(table)


@dataclass(frozen=True)
class _Hamiltonian(Physics):
    """A model that is given by its Hamiltonian, which is diagonalised numerically.

    The mixing matrix U is the product of ``rotations``, of which the first acts first. Each is (row, column, angle,
    phase), and each of the ``couplings`` to electrons is (row, column, modulus, phase), with parameters by their names.
    """

    rotations: tuple[tuple[int, int, str, str], ...] = (
        (0, 1, "theta12", ""),
        (0, 2, "theta13", "delta_cp"),
        (1, 2, "theta23", ""),
    )
    splittings: tuple[str, ...] = ("dm21", "dm31")
    couplings: tuple[tuple[int, int, str, str], ...] = ()
    averaged: str = ""  # the splitting whose oscillations are averaged over each true bin
    terms: tuple[Callable[..., ArrayLike], ...] = ()

    @property
    def has_user_code(self) -> bool:
        return bool(self.terms)

    def _filler(self, table: ProbabilityTable) -> Callable[[], None]:
        index = {name: place for place, name in enumerate(self.names)} | {"": NONE}
        rotations, couplings = (
            np.array([(i, j, index[size], index[phase]) for i, j, size, phase in each], np.int64).reshape(-1, 4)
            for each in (self.rotations, self.couplings)
        )
        model = rotations, np.array([index[name] for name in self.splittings]), couplings
        nodes = _Nodes(table.flights) if self.terms else None
        size = len(self.splittings) + 1
        added = np.zeros((len(table.lanes), len(nodes.energies) if nodes else 0, size, size, 2, LANES))
        arguments = (0,) * size, model, index[self.averaged], table.flights[:-2], table.point, table.lanes
        flat = added.reshape(*added.shape[:2], 2 * size * size * LANES)

        def fill() -> None:
            if nodes:
                for (block, lane), term in self._differences(table, partial(self._added, nodes, size)):
                    added[block, ..., 0, lane], added[block, ..., 1, lane] = term.real, term.imag
                term = added[0, ..., 0, 0] + 1j * added[0, ..., 1, 0]
                if not np.abs(term - term.conj().swapaxes(1, 2)).max() <= 1e-9 * np.abs(term).max():
                    raise InputError(
                        f"the Hamiltonian of {self.name} is not finite and Hermitian. "
                        "For decay or decoherence, use Physics.from_probabilities"
                    )
            fill_table(*arguments, flat, table.values)

        return fill

    def _added(self, nodes: "_Nodes", size: int, point: Array) -> Any:
        total, named = np.zeros((len(nodes.energies), size, size), complex), self._named(point)
        potentials = nodes.potentials * point[nodes.densities]
        for is_antineutrino, chosen in nodes.sides:
            for term in self.terms:
                given = np.asarray(term(named, nodes.energies[chosen], potentials[chosen], is_antineutrino))
                if given.shape[-2:] != (size, size):
                    raise InputError(f"the Hamiltonian of {self.name} must be {size} × {size}, not {given.shape[-2:]}")
                total[chosen] += given
        return total


class _Nodes:
    """Each layer at each energy of each flight, in the order in which the kernel meets them."""

    def __init__(self, flights: Flights) -> None:
        places = [np.empty((3, 0), int)]
        for number, flight in enumerate(flights.records):
            energy, layer = np.mgrid[
                flight["first_energy"] : flight["end_energy"], flight["first_layer"] : flight["end_layer"]
            ]
            places.append(np.array([np.full(energy.size, number), energy.ravel(), layer.ravel()]))
        number, energy, layer = np.hstack(places)[..., None, None]
        self.energies, self.potentials = flights.energies[energy], POTENTIAL * flights.electrons[layer]
        self.densities, signs = flights.records["density"][number], flights.records["sign"][number.ravel()]
        self.sides = [(bool(sign < 0), np.flatnonzero(signs == sign)) for sign in np.unique(signs)]


@dataclass(frozen=True)
class _Probabilities(Physics):
    """A model that is given by a user's function for its probabilities."""

    function: Callable[..., ArrayLike] = field(kw_only=True)

    @property
    def has_user_code(self) -> bool:
        return True

    def _filler(self, table: ProbabilityTable) -> Callable[[], None]:
        def fill() -> None:
            for (block, lane), column in self._differences(table, partial(self._column, table.flights)):
                table.values[block, :, lane] = column

        return fill

    def _column(self, flights: Flights, point: Array) -> Array:
        column, named = np.zeros(flights.rows), self._named(point)
        for flight in flights.records:
            energies = flights.energies[flight["first_energy"] : flight["end_energy"]]
            layers = slice(flight["first_layer"], flight["end_layer"])
            path = flights.lengths[layers], flights.electrons[layers] * point[flight["density"]]
            given = np.asarray(self.function(named, energies, *path, bool(flight["sign"] < 0)), float)
            if (
                given.ndim != 3
                or len(given) != len(energies)
                or min(given.shape[1:]) < 3
                or not np.isfinite(given).all()
            ):
                raise InputError(f"{self.name} must give finite probabilities as [{len(energies)} energies, 3, 3]")
            chances = given[:, :3, :3]
            with_active = np.dstack([chances, chances.sum(axis=2)]).reshape(len(chances), -1)
            for row, chance in zip(flight["rows"].tolist(), with_active.T, strict=True):
                if row != NONE:
                    column[row : row + len(chance)] = chance
        return column


STANDARD = _ThreeFlavours("standard")

NSI = _Hamiltonian(
    "nsi",
    (
        _coupling("ee", "ee", 0.5, -2.0),  # −2 reverses the matter effect, which imitates the other ordering
        _coupling("mumu", "μμ", 0.1),
        _coupling("tautau", "ττ", 0.1),
        _coupling("emu", "eμ", 0.1),
        _coupling("etau", "eτ", 0.1, 0.3),
        _coupling("mutau", "μτ", 0.1),
        _phase("phi_emu", "φ_eμ"),
        _phase("phi_etau", "φ_eτ"),
        _phase("phi_mutau", "φ_μτ"),
    ),
    couplings=(
        (0, 0, "eps_ee", ""),
        (1, 1, "eps_mumu", ""),
        (2, 2, "eps_tautau", ""),
        (0, 1, "eps_emu", "phi_emu"),
        (0, 2, "eps_etau", "phi_etau"),
        (1, 2, "eps_mutau", "phi_mutau"),
    ),
)

_DM41_STARTS = tuple(np.geomspace(1e-4, 100, 73).tolist())
STERILE = _Hamiltonian(
    "sterile",
    (
        Parameter(
            "dm41", bounds=(-1e4, 1e4), step=3e-4, starts=_DM41_STARTS, is_logarithmic=True, symbol="Δm²41", unit="eV²"
        ),
        # χ² has no slope where an angle is zero, so fits start beside that too.
        _angle("14", 0.0, 0.1, 0.1, phase="delta14"),
        _angle("24", 0.0, 0.1, 0.1, phase="delta24"),
        _angle("34", 0.0, 0.2, 0.3),
        _phase("delta14", "δ14"),
        _phase("delta24", "δ24"),
    ),
    loses_neutrinos=True,
    acts_nearby=True,
    rotations=(
        *_Hamiltonian.rotations,
        (0, 3, "theta14", "delta14"),
        (1, 3, "theta24", "delta24"),
        (2, 3, "theta34", ""),
    ),
    splittings=("dm21", "dm31", "dm41"),
    averaged="dm41",
)

BUILT_IN = {
    each.name: each for each in (STANDARD, NSI, STERILE, replace(STERILE, name="sterile_unaveraged", averaged=""))
}


def physics(name: "str | Physics") -> Physics:
    """Give the oscillation model that has this name.

    Args:
        name: ``standard``, ``nsi``, ``sterile``, ``sterile_unaveraged``, or the name under which an installed package
            offers a ``Physics`` among the entry points ``nuosc_dnn.physics``.

    >>> physics("sterile").names[6:]
    ('dm41', 'theta14', 'theta24', 'theta34', 'delta14', 'delta24')
    """
    if isinstance(name, Physics):
        return name
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    offered = entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        raise unknown_name("oscillation model", name, {*BUILT_IN, *offered.names})
    model = offered[name].load()
    if not isinstance(model, Physics):
        raise InputError(f"the plugin {name} offers {model!r}, which is not an nd.Physics")
    return model
