"""A response from generator events, a detector and an estimator."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import NuoscWarning
from nuosc_dnn.core.parallel import Arrays, Compute, as_array, fingerprint, from_array
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observe import true_direction
from nuosc_dnn.events.changed import file_digests
from nuosc_dnn.events.selection import Tally
from nuosc_dnn.events.source import Part, Paths, Source, as_source, shipped_generators
from nuosc_dnn.reco.calorimetry import calorimetric
from nuosc_dnn.reco.estimate import Estimator
from nuosc_dnn.reco.familiarity import EventSums
from nuosc_dnn.reco.model import Model
from nuosc_dnn.reco.pipeline import Audit, Reconstruction
from nuosc_dnn.response.building import Shape, check_scale, check_shape, energy_response, process_of, scale_votes
from nuosc_dnn.response.classes import Cut, class_labels, class_names
from nuosc_dnn.response.counts import Generated, Selected, Totals, Truths
from nuosc_dnn.response.directions import AngleTotals, angles_between, counted_angles
from nuosc_dnn.response.generators import Difference, GeneratorUncertainty
from nuosc_dnn.response.model import Response, Simulation
from nuosc_dnn.response.recipes import keeps_recipe
from nuosc_dnn.response.summary import differences_between


def settings_of(reconstruction: Reconstruction) -> dict[str, Any]:
    """The settings to record with a result. A model is known by the hash of its weights, saved or not."""
    estimator = reconstruction.estimator
    settings: dict[str, Any] = {"detector": reconstruction.detector.model_dump(), "seed": reconstruction.seed}
    if not isinstance(estimator, Model):
        return settings | {"estimator": getattr(estimator, "__name__", type(estimator).__name__)}
    return settings | {
        "model": {"method": estimator.card.method, "sha256": fingerprint(sorted(estimator.tensors.items()))}
    }


def _count_part(reconstruction: Reconstruction, cuts: Sequence[Cut], part: Part) -> Arrays:
    """Reconstruct one part of the events, and give its counts as plain arrays, which a checkpoint can hold."""
    found = reconstruction(part)
    events, labels = found.events, class_labels(cuts, found.seen, found.estimate)
    truths, reconstructed = Truths.of(events.energy, process_of(events.neutrino)), found.estimate.energy
    counts = *Generated.of(truths, events.weight), *Selected.of(truths, reconstructed, events.weight, labels)
    angles: Any = np.empty(0, np.int64), np.empty(0)
    if reconstruction.atmospheric:
        pointing = found.seen.visible_momentum if found.estimate.direction is None else found.estimate.direction
        errors = angles_between(np.asarray(pointing, float), true_direction(events, reconstruction.seed))
        # An event without any measured momentum points nowhere, and so is on average at right angles.
        errors[~np.any(pointing, axis=1)] = np.pi / 2
        angles = counted_angles(truths, reconstructed, errors, events.weight, labels)
    return *counts, *angles, scale_votes(events.energy, reconstructed), packed(found.audit)


def packed(audit: Audit) -> NDArray[Any]:
    """Turn an audit into an array. A checkpoint holds only arrays, so that loading it runs no code."""
    tally, event_sums = audit.tally, audit.event_sums
    counters = (
        list(each.items()) for each in (tally.left_out, tally.targets, tally.excess_above_limit, event_sums.targets)
    )
    return as_array([tally.kept, audit.trained_on, event_sums.sums.tolist(), event_sums.out_of_range, *counters])


def unpacked(array: NDArray[Any]) -> Audit:
    kept, trained_on, sums, out_of_range, *counters = from_array(array)
    left_out, targets, excess_above_limit, met = (Counter(dict(pairs)) for pairs in counters)
    return Audit(
        Tally(kept, left_out, targets, dict(excess_above_limit)),
        trained_on,
        EventSums(np.array(sums), met, out_of_range),
    )


def _identity(source: Source, job: Callable[[Part], Arrays], settings: dict[str, Any], size: int) -> str:
    """A hash of everything that the counts depend on, under which their checkpoints are filed.

    A user's function cannot be hashed. So it is identified by its results on the first part and on the shipped sample.
    """
    probes = [job(part) for part in (*islice(source.parts(size), 1), *as_source(None).parts())]
    return fingerprint(file_digests(source), settings, size, probes)


def _shipped_differences(
    made: Response, source: Source, model: Model | None, again: Callable[[Source], Response]
) -> tuple[Difference, ...]:
    """Find how the response changes if it is made from the events of each other shipped generator.

    A generator is skipped if the response is made from its events, or if the network was trained on all of them.
    """
    others = [each for each in shipped_generators() if file_digests(each) != file_digests(source)]
    others = [each for each in others if not model or any(model.unseen(chunk).any() for chunk in each.chunks())]
    with warnings.catch_warnings(action="ignore", category=NuoscWarning):  # they would not be about the user's events
        return differences_between(made.kernels, [again(each).kernels for each in others])


@keeps_recipe
def response_from_estimator(
    estimator: str | Path | Estimator,
    events: Paths | Source | None = None,
    *,
    detector: Detector | None = None,
    seed: int = 0,
    shape: Shape = "full",
    cuts: Sequence[Cut] = (),
    stand_in: bool = False,
    atmospheric: bool = False,
    compute: Compute | None = None,
) -> Response:
    """Make the response of an estimator, by applying it to generator events in a simulated detector.

    The response's uncertainty is sized from how much it changes with the events of the other shipped generators. To
    size it from generators of your own, use ``with_other_generators``.

    Args:
        estimator: A function or torch module from ``Observables`` to energies in GeV, a model, or a model's name.
        events: The generator events. By default they are the shipped NuWro sample.
        detector: By default the realistic one, or a model's own.
        seed: The seed of the detector's smearing.
        shape: ``full`` keeps the whole distribution. ``gaussian`` replaces it by an unbiased Gaussian of the same
            standard deviation.
        cuts: The cuts that sort the events into classes.
        stand_in: Whether νμ events may describe νe where there are few of those, and the reverse. In the paper's
            detector, which treats the two alike, they always do.
        atmospheric: Whether the events come from all directions. If the estimator gives no direction, that of the
            visible momentum is taken.
        compute: Where the chunks of events are counted.

    >>> response_from_estimator(lambda seen: seen.lepton.energy + 1.2 * seen.hadronic_energy)
    <Response for nue, nuebar, numu, numubar>
    """
    source, classes = as_source(events), class_names(cuts)
    check_shape(shape, classes)
    reconstruction = Reconstruction.of(estimator, detector, atmospheric=atmospheric, seed=seed)
    model = reconstruction.estimator if isinstance(reconstruction.estimator, Model) else None
    provenance = source.provenance.including(**settings_of(reconstruction), shape=shape)
    needs_directions = reconstruction.estimator is not calorimetric or bool(cuts) or atmospheric
    job = partial(_count_part, replace(reconstruction, measures_directions=needs_directions), cuts)
    compute = Compute.of(compute)
    identity = (
        partial(_identity, source, job, provenance.settings, compute.chunk_size) if file_digests(source) else None
    )
    audit = Audit(domain=model.card.domain if model else None)
    totals, votes = Totals(), scale_votes(np.empty(0), np.empty(0))
    angles, parts = AngleTotals(), compute.map(job, source.parts(compute.chunk_size), "Chunks of events", identity)
    for *counts, angle_keys, angle_weights, own_votes, account in parts:
        angles.add(angle_keys, angle_weights)
        totals.add(Generated(*counts[: len(Generated._fields)]), [Selected(*counts[len(Generated._fields) :])])
        votes, audit = votes + own_votes, audit + unpacked(account)
    audit.report()
    check_scale(votes, "Events and estimators give energies in GeV")
    again = partial(
        response_from_estimator,
        estimator,
        detector=detector,
        seed=seed,
        cuts=cuts,
        stand_in=stand_in,
        atmospheric=atmospheric,
        compute=compute,
    )
    made: Response = energy_response(
        totals.generated,
        totals.selected(),
        classes,
        shape,
        "flavour" if stand_in or reconstruction.detector.treats_flavours_alike else "none",
        angles,
        uncertainty=GeneratorUncertainty(lambda: _shipped_differences(made, source, model, again)),
        notes=tuple(f"{note[0].upper()}{note[1:]}." for note in audit.notes()),
        provenance=provenance,
        simulation=Simulation(source, reconstruction.detector, seed, atmospheric),
    )
    return made
