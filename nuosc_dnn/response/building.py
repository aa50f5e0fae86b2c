"""Making a response from counted events, and the checks that keep a mistake in the events from passing for a gain."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.selection import HIGH_ENERGY
from nuosc_dnn.response.classes import default_migrations
from nuosc_dnn.response.counted import Counted
from nuosc_dnn.response.counts import HIGHEST, LOWEST, Generated, Integers, Selected, Truths, effective_count
from nuosc_dnn.response.directions import AngleTotals, counted_angles
from nuosc_dnn.response.matrix import ALL, WIDEST_FACTOR
from nuosc_dnn.response.model import MOST_CLASSES, PROCESSES, SAMPLE_MARK, SPECIES, Kernel, Response
from nuosc_dnn.response.sampled import FEWEST_EVENTS, Sampled

Shape = Literal["full", "gaussian"]
"""Whether a response keeps the full distribution of reconstructed energy, or replaces it by a Gaussian."""

_OTHER_FLAVOUR = {"nue": "numu", "numu": "nue", "nuebar": "numubar", "numubar": "nuebar"}
_THIN_SAMPLE = 2000  # with fewer events than this, a flavour is replaced by the other if that has five times as many
_MOST_IN_COMMON = 0.05  # two samples overlap if they share more than this fraction of the smaller one's events
_LOW_ENERGY = 0.02  # GeV
# Classes are taken to be cut on the true sign if over a quarter of the events lie in classes where the other sign is
# more than 50 times rarer.
_TELLING_SHARE, _TELLING_ODDS = 0.25, 0.02


def process_of(neutrino: Integers, is_charged_current: Any = True) -> Integers:
    """The position in ``PROCESSES`` of each event's process, from its neutrino's PDG code and its current."""
    return np.where(is_charged_current, np.abs(neutrino) - 12, PROCESSES.index("nc")) + (neutrino < 0)


def check_shape(shape: str, classes: Sequence[str]) -> None:
    if shape not in ("full", "gaussian"):
        raise unknown_name("shape", shape, ("full", "gaussian"))
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{len(classes)} event classes are more than the limit of {MOST_CLASSES}")
    if shape == "gaussian" and len(classes) > 1:
        raise InputError("a response with classes needs full matrices: leave out the Gaussian shape, or the classes")


def scale_votes(true: Array, reconstructed: Array) -> Array:
    """Count the signs of a wrong unit, for ``check_scale``. The counts of several chunks can be added up.

    They are the number of all events, of those whose true energy is far too low and far too high, and of those whose
    ratio of reconstructed to true energy is.
    """
    ratio = (reconstructed / true)[reconstructed > 0]
    faults = true < _LOW_ENERGY, true > HIGH_ENERGY, ratio < 1 / WIDEST_FACTOR, ratio > WIDEST_FACTOR
    return np.array([len(true), *map(np.count_nonzero, faults)], float)


def check_scale(votes: Array, advice: str) -> None:
    """Refuse energies that are in a wrong unit. Their events would otherwise silently count as lost."""
    faults = (
        f"most true energies are under {_LOW_ENERGY} GeV, unlike any beam's",
        f"most true energies are over {HIGH_ENERGY} GeV, unlike any beam's",
        f"most reconstructed energies are under 1/{WIDEST_FACTOR} of the true ones",
        f"most reconstructed energies are over {WIDEST_FACTOR} times the true ones",
    )
    for fault, count in zip(faults, votes[1:], strict=True):
        if 2 * count > votes[0]:
            raise InputError(f"{fault}. {advice}")


def check_classes_are_blind(selected: Selected) -> None:
    """Refuse classes that tell neutrinos from antineutrinos better than a detector without a magnet can."""
    weights, squares = selected.class_sums
    for first in (PROCESSES.index("nue"), PROCESSES.index("numu")):
        pair = slice(first, first + 2)
        events = effective_count(weights[:, pair].sum(axis=0), squares[:, pair].sum(axis=0))
        if events.min() < FEWEST_EVENTS:
            continue
        shares = weights[:, pair] / weights[:, pair].sum(axis=0)
        major = shares.max(axis=1)
        is_telling = (shares.min(axis=1) < _TELLING_ODDS * major) & (major * events.min() > FEWEST_EVENTS / 2)
        if major[is_telling].sum() / 2 > _TELLING_SHARE:
            raise InputError(
                "the event classes tell neutrinos from antineutrinos almost without fail, as a cut on the truth would. "
                "Classes must come from reconstructed quantities. If these do, as in a magnetised detector, "
                "set the option classes_know_sign to true"
            )


def kernels_of(
    generated: Generated,
    selected: Selected,
    classes: tuple[str, ...],
    processes: Sequence[str],
    shape: Shape = "full",
    is_smooth: bool = False,
) -> dict[str, Kernel]:
    """Make a kernel for each of these processes of which enough events were generated.

    ``is_smooth`` says that no cut acts at a fixed reconstructed energy, so that smoothing cannot blur anything.
    """
    sizes, found = generated.sizes, {}
    for index, name in enumerate(PROCESSES):
        if name in processes and sizes[index] >= FEWEST_EVENTS:
            smooth = replace(Sampled.of(generated, selected, index, classes), is_gaussian=shape == "gaussian")
            found[name] = smooth if is_smooth else Counted.if_large(smooth, generated, selected, index)
    if not found:
        raise InputError(
            f"a response needs at least {FEWEST_EVENTS} events of one species with a true energy from "
            f"{LOWEST:g} to {HIGHEST:g} GeV, and there are {sizes.max():.0f}"
        )
    return found


def energy_response(
    generated: Generated,
    selected: Selected,
    classes: tuple[str, ...],
    shape: Shape,
    stand_in: Literal["none", "flavour", "all"],
    angles: AngleTotals | None = None,
    **fields: Any,
) -> Response:
    """Make the response of an energy estimator, for the species that the events describe.

    If ``stand_in`` is ``flavour``, a flavour with few or no events gets the kernel of the other flavour of the same
    sign. If it is ``all``, the events do not say what they are. They were then counted as νμ, and describe every
    species.
    """
    check_shape(shape, classes)
    own = kernels_of(generated, selected, classes, tuple(SPECIES), shape, is_smooth="simulation" in fields)
    sizes = {species: generated.sizes[PROCESSES.index(species)] * (species in own) for species in SPECIES}
    kernels, notes = dict(own), list(fields.pop("notes", ()))
    if stand_in == "all":
        kernels = dict.fromkeys(SPECIES, own["numu"])
        notes.append("The events do not name their flavour and sign, so one response serves all four species.")
    for species, other in _OTHER_FLAVOUR.items() if stand_in == "flavour" else ():
        if sizes[species] < min(_THIN_SAMPLE, sizes[other] / 5):
            kernels[species] = own[other]
            notes.append(f"{other} events stand in for {species}, of which there are {sizes[species]:.0f}.")
    kernels = {name: kernels[name] for name in SPECIES if name in kernels}
    directions = angles.for_kernels(kernels, len(classes)) if angles else {}
    return Response(kernels, notes=tuple(notes), directions=directions, **fields)


def rows_in_common(passes: Sequence[Any]) -> Array:
    """For each pair of samples, the number of events that are in both. ``passes`` has a mask for each sample."""
    return np.array([[np.count_nonzero(one & other) for other in passes] for one in passes], float)


def in_natural_order(selected: Selected, found: Sequence[str]) -> tuple[Selected, tuple[str, ...]]:
    """Sort the classes by name, with 2 before 10, so that the order in which they were found is forgotten."""
    names = sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return selected.relabelled([names.index(name) for name in found]), tuple(names) or ALL


def selection_response(
    generated: Generated,
    samples: Mapping[str, tuple[Selected, tuple[str, ...]]],
    in_common: Array,
    class_migration: float,
    provenance: Provenance,
    **fields: Any,
) -> Response:
    """Make the response of a selection from each sample's counts and classes.

    ``in_common`` is what ``rows_in_common`` gives for the samples.
    """
    kernels: dict[str, Kernel] = {}
    migrations = []
    for pattern, (selected, classes) in samples.items():
        if not len(selected.keys):
            raise InputError(f"no event passes the cut of the sample {pattern} with a reconstructed energy")
        found = kernels_of(generated, selected, classes, PROCESSES)
        kernels |= {pattern + SAMPLE_MARK + process: kernel for process, kernel in found.items()}
        label, own = re.sub(r"\W", "", pattern), default_migrations(classes, class_migration)
        migrations += [replace(each, name=f"{label}_{each.name}", sample=pattern) for each in own]
    sizes, patterns = in_common.diagonal(), list(samples)
    is_overlap = np.triu(in_common > _MOST_IN_COMMON * np.minimum.outer(sizes, sizes), 1)
    overlaps = [[patterns[one], patterns[other]] for one, other in np.argwhere(is_overlap)]
    return Response(kernels, tuple(migrations), provenance=provenance.including(overlapping_samples=overlaps), **fields)


def response_from_energies(
    true: ArrayLike,
    reconstructed: ArrayLike,
    *,
    neutrino: ArrayLike | None = None,
    weight: ArrayLike = 1.0,
    classes: ArrayLike | None = None,
    angle: ArrayLike | None = None,
    shape: Shape = "full",
    stand_in: bool = False,
    classes_know_sign: bool = False,
) -> Response:
    """Make a response from arrays of each event's true and reconstructed energy.

    Args:
        true: The true energies, in GeV.
        reconstructed: The reconstructed energies, in GeV. An event with 0, or with 999 or more, is lost.
        neutrino: PDG codes, ±12 or ±14. Without them, the events describe every species.
        weight: The events' weights.
        classes: A label for each event. Each class becomes a sample of its own in the fit.
        angle: Between the true and the reconstructed direction, in radians, for atmospheric experiments.
        shape: ``full``, or ``gaussian`` for an unbiased Gaussian of the same standard deviation.
        stand_in: Whether νμ events may describe νe where there are few of those, and the reverse.
        classes_know_sign: Confirms that classes which separate ν from ν̄ almost perfectly are not cut on the truth.

    >>> energies = np.geomspace(0.5, 10, 1000)
    >>> response_from_energies(energies, 0.9 * energies, neutrino=12)
    <Response for nue>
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
    check_scale(scale_votes(true, reconstructed), "Give both in GeV")
    truths = Truths.of(true, process_of(codes.astype(int)))
    selected = Selected.of(truths, reconstructed, weight, labels)
    if not classes_know_sign:
        check_classes_are_blind(selected)
    angles = AngleTotals()
    if angle is not None:
        if np.size(angle) != true.size:
            raise InputError(f"there are {np.size(angle):,} angles for {true.size:,} events")
        angles.add(*counted_angles(truths, reconstructed, np.asarray(angle, float).ravel(), weight, labels))
    return energy_response(
        Generated.of(truths, weight),
        selected,
        class_names,
        shape,
        "all" if neutrino is None else "flavour" if stand_in else "none",
        angles,
        migrations=default_migrations(class_names),
        provenance=Provenance(settings={"shape": shape, "events": true.size}),
    )
