"""Smearing matrices, which a definition either lists or gives as a Gaussian formula."""

import math

import numpy as np

from globes_bridge.model import Array
from globes_bridge.reading.blocks import Block

_DECIMALS = 7  # GLoBES rounds the entries of a Gaussian matrix to this many decimals
_INVERSE_BETA_THRESHOLD = 0.0018


def listed(block: Block, bins: int, points: int) -> Array:
    """The matrix of a block that lists it. Each row is written as {first column, last column, entries…}."""
    rows, place = block["@energy"], block.places["@energy"]
    if len(rows) != bins:
        raise place.error(f"the matrix of {block} has {len(rows)} rows, and needs {bins}, one for each bin")
    matrix = np.zeros((bins, points))
    for index, row in enumerate(rows):
        which = f"row {index + 1} of {block}"
        if len(row) < 3 or not 0 <= row[0] <= row[1] < points:
            raise place.error(f"{which} must begin with its first and last sampling point, from 0 to {points - 1}")
        first, last = int(row[0]), int(row[1])
        if len(row) - 2 != last - first + 1:
            raise place.error(f"{which} has {len(row) - 2} entries for the sampling points {first} to {last}")
        matrix[index, first : last + 1] = row[2:]
    if not (np.isfinite(matrix).all() and matrix.min() >= -1):
        raise place.error(f"the entries of {block} must be finite, and not below −1")
    return matrix


def _widths(block: Block, energies: Array) -> Array:
    if block.get("@sigma_function") == "#inverse_beta":
        if not len(block["@sigma_e"]):
            raise block.places["@sigma_e"].error("@sigma_e needs one entry for #inverse_beta")
        visible_mev = 1 + 1000 * np.maximum(energies - _INVERSE_BETA_THRESHOLD, 0)
        return block["@sigma_e"][0] * np.sqrt(visible_mev) / 1000
    linear, root, constant = block.sized("@sigma_e", 3, "term of σ = αE + β√E + γ", surplus_allowed=True)
    return linear * energies + root * np.sqrt(energies) + constant


def gaussian(block: Block, bin_edges: Array, energies: Array, filter_value: float) -> tuple[Array, Array]:
    """The matrix of a Gaussian around each sampling point, integrated over each bin, and the Gaussians' widths.

    For ``@type = 2``, the width of the low-pass filter is first subtracted in quadrature.
    """
    if "@type" not in block:
        raise block.place.error(f"{block} needs an @energy matrix, or @type and @sigma_e")
    widths = _widths(block, energies)
    if block["@type"] == 2:
        if widths.min() <= filter_value:
            raise block.place.error(
                f"{block} of @type 2 needs a resolution above $filter_value = {filter_value:g}, not {widths.min():g}"
            )
        widths = np.sqrt(widths**2 - filter_value**2)
    pulls = np.nan_to_num((bin_edges[:, None] - energies) / (math.sqrt(2) * widths))
    below = np.vectorize(math.erf, otypes=[float])(pulls) / 2
    return np.diff(below, axis=0).round(_DECIMALS), widths
