import pickle
from typing import NamedTuple

import numpy as np
import pytest

from nuosc_dnn.core.arrays import record
from nuosc_dnn.core.kernels import lean_kernel
from nuosc_dnn.core.structs import Struct, clear, copy


class Inner(NamedTuple):
    factor: float
    records: np.ndarray


class Outer(NamedTuple):
    cube: np.ndarray
    inner: Inner
    row: int
    out: np.ndarray


@lean_kernel
def rearrange(given):
    copy(given.cube[1, given.row][1:], given.out)
    clear(given.cube[0][1:2])
    given.out[len(given.cube[0, 0][1:99])] = given.inner.factor * given.cube[1, 2, 3] + given.inner.records[1].count


@pytest.mark.parametrize("row", [0, 2])
def test_a_kernel_sees_a_struct_as_python_sees_its_tuple(row):
    def made():
        records = np.array([(5, 0.5), (7, 0.25)], record("count", share=float))
        return Outer(np.arange(24.0).reshape(2, 3, 4), Inner(-1.5, records), 1, np.zeros(5))

    fields, cube = made(), made().cube
    struct = Struct(fields)
    struct["row"] = row
    rearrange(struct)
    assert fields.out.tolist() == [*cube[1, row, 1:], -1.5 * 23 + 7, 0]
    cube[0, 1] = 0
    np.testing.assert_array_equal(fields.cube, cube)


def test_what_would_give_a_wrong_address_is_refused():
    with pytest.raises(ValueError, match="not contiguous"):
        Struct(Inner(1.0, np.zeros(4)[::2]))
    with pytest.raises(TypeError, match="another process"):
        pickle.dumps(Struct(Inner(1.0, np.zeros(4))))
