"""Matter profiles along a chord of the Earth."""

from functools import cache
from pathlib import Path

import numpy as np

from globes_bridge.model import Array
from globes_bridge.reading.blocks import Block

RADIUS = 6371.0
_AVERAGING_LAYERS = 1000


@cache
def _density_by_depth() -> Array:
    lines = Path(__file__).with_name("earth_density.txt").read_text(encoding="utf-8").splitlines()
    return np.array([entry for line in lines if not line.startswith("#") for entry in line.split()], dtype=float)


def _densities(baseline: float, layers: int) -> Array:
    along = (np.arange(layers) + 0.5) * (baseline / layers)
    depth = RADIUS - np.sqrt(np.maximum(along**2 + RADIUS**2 - baseline * along, 0))
    table = _density_by_depth()
    return table[((len(table) - 1) * depth / RADIUS).astype(int)]


def profile(settings: Block) -> tuple[Array, Array]:
    """The length and the density of each layer of matter.

    $profiletype 1 is one layer with the mean density along the chord, 2 is equal layers, and 3 lists the layers.
    """
    if settings["$profiletype"] == 3:
        count = settings.get("$densitysteps", 0)
        lengths, densities = (settings.sized(key, count, "layer", True) for key in ("$lengthtab", "$densitytab"))
        if not lengths.sum() > 0:
            raise settings.places["$lengthtab"].error("$lengthtab must add up to more than zero")
        if "$densitytab" in settings.inherited:
            settings.place.warn("this detector inherits $densitytab. GLoBES 3.2.18 takes the lengths for it by mistake")
        return lengths, densities
    if not (baseline := settings["$baseline"]):
        raise settings.places["$baseline"].error("$baseline must be above zero")
    if settings["$profiletype"] == 1:
        return np.array([baseline]), _densities(baseline, _AVERAGING_LAYERS).mean(keepdims=True)
    layers = settings["$densitysteps"]
    return np.full(layers, baseline / layers), _densities(baseline, layers)
