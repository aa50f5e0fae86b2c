"""From counted events to a response."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.response.classes import default_migrations
from nuosc_dnn.response.counts import TRUE_EDGES, Counts, add_up, count
from nuosc_dnn.response.matrix import ALL
from nuosc_dnn.response.model import MOST_CLASSES, SPECIES, Response
from nuosc_dnn.response.sampled import FEWEST_EVENTS, Sampled, effective_count

Shape = Literal["full", "gaussian"]

_OTHER_FLAVOUR = {"nue": "numu", "numu": "nue", "nuebar": "numubar", "numubar": "nuebar"}
_THIN_SAMPLE = 2000  # events; below it, the other flavour stands in if it has five times as many


def check_shape(shape: str, classes: Sequence[str]) -> None:
    if shape not in ("full", "gaussian"):
        raise unknown_name("shape", shape, ("full", "gaussian"))
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{len(classes)} event classes are more than the limit of {MOST_CLASSES}")
    if shape == "gaussian" and len(classes) > 1:
        raise InputError("a response with classes needs full matrices: leave out the Gaussian shape, or the classes")


def from_counts(counts: Counts, classes: tuple[str, ...], shape: Shape, **fields: Any) -> Response:
    """For a missing or thin flavour, the other of the same sign stands in. A missing sign stays missing."""
    sizes = dict(zip(SPECIES, effective_count(*(sums.sum(axis=(1, 2, 3)) for sums in counts[:2])), strict=True))
    own = {}
    for index, species in enumerate(SPECIES):
        if sizes[species] >= FEWEST_EVENTS:
            filled = np.flatnonzero(counts.squares[index].any(axis=(0, 2)))
            first, end = filled[0], filled[-1] + 1
            weights, squares = (np.ascontiguousarray(each[index, :, first:end]) for each in counts[:2])
            extent = max(counts.lowest[index], TRUE_EDGES[0]), min(counts.highest[index], TRUE_EDGES[-1])
            own[species] = Sampled(weights, squares, TRUE_EDGES[first : end + 1], extent, classes, shape == "gaussian")
    if not own:
        raise InputError(
            f"a response needs at least {FEWEST_EVENTS} events of one species with a true energy from "
            f"{TRUE_EDGES[0]:g} to {TRUE_EDGES[-1]:g} GeV, and there are {max(sizes.values()):.0f}"
        )
    kernels, notes = {}, []
    for species, other in _OTHER_FLAVOUR.items():
        if other in own and (species not in own or sizes[species] < min(_THIN_SAMPLE, sizes[other] / 5)):
            kernels[species] = own[other]
            notes.append(f"{other} events stand in for {species}, of which there are {sizes[species]:.0f}.")
        elif species in own:
            kernels[species] = own[species]
    return Response(kernels, notes=(*fields.pop("notes", ()), *notes), **fields)


def response_from_energies(
    true: ArrayLike,
    reconstructed: ArrayLike,
    *,
    neutrino: ArrayLike | None = None,
    weight: ArrayLike = 1.0,
    classes: ArrayLike | None = None,
    shape: Shape = "full",
) -> Response:
    """A response from each event's true and reconstructed energy in GeV.

    ``neutrino`` holds PDG codes (±12, ±14); without it, all events describe every species. ``classes`` holds labels.
    """
    try:
        given = (true, reconstructed, weight, 14 if neutrino is None else neutrino)
        true, reconstructed, weight, codes = np.broadcast_arrays(*(np.asarray(each, float).ravel() for each in given))
        names, labels = np.unique(np.broadcast_to(ALL if classes is None else classes, true.shape), return_inverse=True)
    except ValueError as error:
        raise InputError(f"the columns must be numbers, and equally long: {error}") from None
    faults = {
        "true energy is not positive": ~(true > 0) | np.isinf(true),
        "reconstructed energy is negative or NaN": ~(reconstructed >= 0) | np.isinf(reconstructed),
        "weight is not finite": ~np.isfinite(weight),
        "neutrino is not ±12 or ±14": ~np.isin(codes, list(SPECIES.values())),
    }
    for fault, where in faults.items():
        if where.any():
            raise InputError(
                f"the {fault} in {where.sum():,} of {where.size:,} events, first at index {where.argmax()}"
            )
    class_names = tuple(map(str, names))
    check_shape(shape, class_names)
    counts = add_up([count(true, reconstructed, codes.astype(int), weight, labels)], len(names) or 1)
    provenance = Provenance(settings={"shape": shape, "events": true.size})
    response = from_counts(
        counts, class_names, shape, migrations=default_migrations(class_names), provenance=provenance
    )
    return response if neutrino is not None else for_every_species(response)


def for_every_species(response: Response) -> Response:
    """For events that were counted as νμ because they do not say what they are."""
    note = "The events do not name their flavour and sign, so one response serves all four species."
    notes = (*(each for each in response.notes if "stand in for" not in each), note)
    return Response(dict.fromkeys(SPECIES, response.kernels["numu"]), response.migrations, notes, response.provenance)
