"""Array types, for annotations and for fields of results."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Array = NDArray[np.float64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
AnyArray = NDArray[Any]  # with whichever type of number a file holds


def positions_between(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranges from each start to its stop, one after another.

    >>> positions_between(np.array([0, 7]), np.array([2, 10])).tolist()
    [0, 1, 7, 8, 9]
    """
    counts = stops - starts
    return np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)


def record(integers: str, **others: Any) -> np.dtype[np.void]:
    """The type of a kernel's records: the named integers, and then fields of other types."""
    return np.dtype([*((name, np.int64) for name in integers.split()), *others.items()], align=True)


def _read_only(values: Any) -> Array:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def _as_lists(array: Array) -> Any:
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


# A read-only array in a result. In JSON it becomes nested lists, with null for NaN.
StoredArray = Annotated[Array, PlainValidator(_read_only), PlainSerializer(_as_lists, when_used="json")]
