"""Array types, for annotations and for fields of results."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Array = NDArray[np.float64]
AnyArray = NDArray[Any]  # of whichever type a file holds


def record(integers: str, **others: Any) -> np.dtype[np.void]:
    """The type of a kernel's records: the named integers, and then fields of other types."""
    return np.dtype([*((name, np.int64) for name in integers.split()), *others.items()], align=True)


def _read_only(values: Any) -> Array:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def _as_lists(array: Array) -> Any:
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


# In JSON, nested lists with null for NaN.
StoredArray = Annotated[Array, PlainValidator(_read_only), PlainSerializer(_as_lists, when_used="json")]
