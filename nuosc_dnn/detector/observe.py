"""Events as a detector sees them."""

from pathlib import Path

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.detector.directions import random_rotations
from nuosc_dnn.detector.final_states import FinalStates
from nuosc_dnn.detector.measurement import measure
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.detector.summation import find_leptons_and_energies
from nuosc_dnn.detector.user_function import measure_with_function
from nuosc_dnn.events.model import Events


def observe_final_states(
    states: FinalStates,
    detector: Detector,
    seed: int,
    atmospheric: bool,
    knows_flavour: bool = True,
    measures_directions: bool = True,
) -> Observables:
    """``observe`` for particles that are in flat columns already.

    Without ``knows_flavour``, no selection has decided on the events' flavour, and any pion or photon can pass for the
    lepton. Without ``measures_directions`` the momenta may be left at 0, which saves time and changes no energy.
    """
    if not 0 <= seed < 2**63:
        raise InputError(f"a seed lies between 0 and 2^63, not {seed}")
    rotations = random_rotations(states.keys, seed) if atmospheric else None
    if function := detector.function:
        rows, offsets, stray_charge = measure_with_function(function, states.particles(), states.keys, seed, rotations)
    else:
        rows, offsets, stray_charge = measure(states, detector, seed, rotations, knows_flavour, measures_directions)
    calibration = detector.calorimetry
    scales = (calibration.muon_scale, calibration.electron_scale) if calibration else (0.0, 0.0)
    per_event = find_leptons_and_energies(rows, offsets, stray_charge, *scales)
    return Observables(per_event, rows, offsets[:-1], offsets[1:], detector, atmospheric)


def observe(
    events: Events, detector: Detector | str | Path | None = None, seed: int = 0, atmospheric: bool = False
) -> Observables:
    """Simulate what a detector sees of some events.

    What one event looks like depends only on the seed and on that event, and not on the others.

    Args:
        events: Events in memory, as ``read_events`` gives them.
        detector: A ``Detector``, its file, or "paper". By default it is the realistic one.
        seed: The seed of the random numbers.
        atmospheric: Turn each event by a uniformly random rotation. ``true_direction`` says where its neutrino points.

    >>> import nuosc_dnn as nd
    >>> seen = nd.observe(nd.read_events()[:1000])
    >>> seen.visible_energy.shape
    (1000,)
    """
    return observe_final_states(FinalStates.of(events), as_detector(detector), seed, atmospheric)


def true_direction(events: Events, seed: int = 0) -> Floats:
    """Give the true direction of each neutrino after ``observe(events, seed=seed, atmospheric=True)`` has turned it.

    Args:
        events: Events in memory, as ``read_events`` gives them.
        seed: The same seed that ``observe`` was given.

    Returns:
        Unit vectors, in an array of shape (events, 3).

    >>> import nuosc_dnn as nd
    >>> nd.true_direction(nd.read_events()[:5]).shape
    (5, 3)
    """
    return random_rotations(events.key, seed)[:, 2]
