"""Giving each event axes of its own, so that a network need not learn that rotations and reflections change nothing."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.detector import columns as c

# A component that is less than this fraction of its vector's length may be a rounding error, and defines no axis.
_ROUNDING = 1e-4
# The next axis is defined by the first of these groups whose momentum has a component across the axes found so far.
_GUIDES = (c.LEPTON, c.PROTONS, c.PIONS, c.PHOTONS, c.NEUTRONS, c.KAONS, c.HYPERONS, c.LEADING_PROTON, c.LEADING_PION)


@kernel
def align(table: Floats, atmospheric: bool) -> tuple[Floats, Floats]:
    """Give the table in each event's own axes, as [group, column, event], and those axes as [event, axis, xyz].

    The z axis is the beam or, for atmospheric events, the visible momentum. The x axis points to the lepton's side, and
    the y axis to the side of the first hadrons that lie outside the xz plane. An axis that the event does not define is
    zero.
    """
    local = np.empty((c.GROUPS, c.COLUMNS, len(table)), np.float32)
    axes = np.zeros((len(table), 3, 3), np.float32)
    for event in range(len(table)):
        zx, zy, zz = 0.0, 0.0, 1.0
        if atmospheric:
            zz = 0.0
            for group in range(c.SUMS):
                zx, zy, zz = (
                    zx + table[event, group, c.PX],
                    zy + table[event, group, c.PY],
                    zz + table[event, group, c.PZ],
                )
            length = max(np.sqrt(zx * zx + zy * zy + zz * zz), 1e-30)
            zx, zy, zz = zx / length, zy / length, zz / length
        xx = xy = xz = yx = yy = yz = 0.0
        has_x = False
        for group in _GUIDES:
            px, py, pz = table[event, group, c.PX], table[event, group, c.PY], table[event, group, c.PZ]
            along_z, along_x = px * zx + py * zy + pz * zz, px * xx + py * xy + pz * xz
            x, y, z = (
                px - along_z * zx - along_x * xx,
                py - along_z * zy - along_x * xy,
                pz - along_z * zz - along_x * xz,
            )
            length = np.sqrt(x * x + y * y + z * z)
            if length <= _ROUNDING * np.sqrt(px * px + py * py + pz * pz):
                continue
            if has_x:
                yx, yy, yz = x / length, y / length, z / length
                break
            xx, xy, xz, has_x = x / length, y / length, z / length, True
        entries = (xx, xy, xz, yx, yy, yz, zx, zy, zz)
        for entry in range(9):
            axes[event, entry // 3, entry % 3] = entries[entry]
        for group in range(c.GROUPS):
            for column in range(c.PX):
                local[group, column, event] = table[event, group, column]
            px, py, pz = table[event, group, c.PX], table[event, group, c.PY], table[event, group, c.PZ]
            local[group, c.PX, event] = px * xx + py * xy + pz * xz
            local[group, c.PY, event] = px * yx + py * yy + pz * yz
            local[group, c.PZ, event] = px * zx + py * zy + pz * zz
    return local, axes


@kernel
def hadrons_in_frame(rows: Floats, starts: NDArray[np.int64], stops: NDArray[np.int64], axes: Floats) -> Floats:
    """Give the rows from each start to its stop as [column, particle], with momenta in the event's axes."""
    local, filled = np.empty((c.PARTICLE_COLUMNS, (stops - starts).sum()), np.float32), 0
    for event in range(len(starts)):
        for row in range(starts[event], stops[event]):
            for column in range(c.PARTICLE_COLUMNS):
                local[column, filled] = rows[row, column]
            for axis in range(3):
                x, y, z = axes[event, axis, 0], axes[event, axis, 1], axes[event, axis, 2]
                local[c.PX + axis, filled] = x * rows[row, c.PX] + y * rows[row, c.PY] + z * rows[row, c.PZ]
            filled += 1
    return local
