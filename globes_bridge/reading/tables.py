"""Fluxes and cross sections, from files or built in."""

import re
from pathlib import Path

import numpy as np

from globes_bridge.errors import AedlError
from globes_bridge.model import Array, CrossSection, Flux, Table
from globes_bridge.reading.blocks import Block
from globes_bridge.reading.files import Files, Place

# GLoBES's constants, rounded as it rounds them.
_PI, _MUON_MASS, _ELECTRON_MASS = 3.1415, 0.1056, 0.511e-3
_TARGETS = 6.02204e-12
_BUILTIN_NORM = _TARGETS * 100
_OLD_FLUX_NORM = _TARGETS * 295**2 * 9.92033e6
_BUILTIN_POINTS = 501
_SQUARE_METRES = 1e6  # at 1 km
_COLUMNS = 7


def _has_decimal_commas(line: str) -> bool:
    """Whether the row's commas are decimal marks. They are if it has enough columns without them."""
    cells = line.replace(";", " ").split()
    return len(cells) >= _COLUMNS and any(
        re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", cell) for cell in cells[:_COLUMNS]
    )


def _is_title(cells: list[str]) -> bool:
    """Whether the row is mostly words. A row of numbers with one typing error is not, and must not be skipped."""
    return 2 * sum(bool(re.match(r"[-+.]*\d", cell)) for cell in cells) < min(len(cells) + 1, _COLUMNS)


def _table(files: Files, block: Block, keyword: str) -> Table:
    place = block.places[keyword]
    return _rows_of(files, files.find(block[keyword], place), f", named in {place}")


def read_table(path: str | Path) -> Table:
    """Read one of GLoBES's files of fluxes or of cross sections by itself.

    Args:
        path: A text file. Each row holds an energy, or its logarithm for cross sections, and then the values for νe,
            νμ, ντ and their antiparticles.

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> folder = files("nuosc_dnn") / "data" / "dune"
    >>> globes_bridge.read_table(folder / "flux_fhc.dat").values.shape[:2]
    (2, 3)
    """
    return _rows_of(Files(Path(path), ()), Path(path))


def _rows_of(files: Files, path: Path, origin: str = "") -> Table:
    rows: list[list[float]] = []
    for number, line in enumerate(files.text(path).split("\n"), 1):
        cells = re.sub('[,;"]', " ", line).split()
        if not cells or cells[0].startswith(("#", "//", "%")) or (not rows and _is_title(cells)):
            continue
        if "," in line and _has_decimal_commas(line):
            raise Place(path, number).error("this row seems to have decimal commas. Write decimal points")
        try:
            rows.append([float(cell) for cell in cells[:_COLUMNS]])
        except ValueError:
            raise Place(path, number).error(f"{line[:40]!r} is not a row of numbers. Begin a comment with #") from None
        if len(cells) < _COLUMNS:
            raise Place(path, number).error(
                f"this row has {len(cells)} columns, and needs {_COLUMNS}: the energy, νe, νμ, ντ, ν̄e, ν̄μ, ν̄τ"
            )
        if not rows[-1][0] < np.inf:
            raise Place(path, number).error(f"the energy {cells[0]!r} is not a finite number")
    columns = np.array(rows).T
    if len(rows) < 2 or not columns[0, 1:].max() > columns[0, 0]:
        raise AedlError(f"{path}{origin}: a table needs two or more rows, by rising energy")
    return Table(columns[0], columns[1:].reshape(2, 3, -1))


def _muon_decay(energy: float) -> tuple[Array, Array]:
    """The on-axis spectrum of unpolarised μ⁺ of this energy."""
    gamma = energy / _MUON_MASS
    boost = gamma + np.sqrt(gamma * gamma - 1)
    points = np.linspace(0, energy, _BUILTIN_POINTS, endpoint=False)
    x = 2 * points / (_MUON_MASS * boost)
    common = np.where(x < 1, boost * x**2 / (_MUON_MASS * _PI * _SQUARE_METRES), 0)
    values = np.zeros((2, 3, _BUILTIN_POINTS))
    values[0, 0], values[1, 1] = common * 6 * (1 - x), common * (3 - 2 * x)
    return points, values


def _beta_decay(gamma: float, end_point: float) -> tuple[Array, Array]:
    """The on-axis νe spectrum of boosted β⁺ emitters."""
    total = end_point + _ELECTRON_MASS
    mass = _ELECTRON_MASS / total
    speed = np.sqrt(1 - mass**2)
    # The phase-space integral has a natural logarithm. GLoBES uses log10, and we want to agree with GLoBES.
    phase_space = (speed * (2 - 9 * mass**2 - 8 * mass**4) + 15 * mass**4 * np.log10(mass / (1 - speed))) / 60
    y = np.arange(_BUILTIN_POINTS) / _BUILTIN_POINTS
    shape = y**2 * (1 - y) * np.sqrt(np.maximum((1 - y) ** 2 - mass**2, 0))
    values = np.zeros((2, 3, _BUILTIN_POINTS))
    values[0, 0] = gamma * shape / (2 * total * _PI * phase_space * _SQUARE_METRES)
    return 2 * gamma * total * y, values


def _above(block: Block, keyword: str, least: float) -> float:
    if not block[keyword] > least:
        raise block.places[keyword].error(f"{keyword} must be above {least:g}")
    return block[keyword]


def flux(files: Files, block: Block) -> Flux:
    if builtin := block.get("@builtin"):
        if builtin <= 2:
            points, values = _muon_decay(_above(block, "@parent_energy", _MUON_MASS))
        else:
            points, values = _beta_decay(_above(block, "@gamma", 0), _above(block, "@end_point", 0))
        table, constant = Table(points, values if builtin % 2 else values[::-1]), _BUILTIN_NORM
    else:
        table, constant = _table(files, block, "@flux_file"), _OLD_FLUX_NORM if block.kind == "flux" else 1.0
    norm = constant * block.get("@norm", 1.0) * block.get("@stored_muons", 1.0)
    return Flux(block.name[1:], table, block.get("@time", 1.0), block.get("@power"), norm)


def cross_section(files: Files, block: Block) -> CrossSection:
    return CrossSection(block.name[1:], _table(files, block, "@cross_file"))
