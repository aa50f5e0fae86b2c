"""Taking events through a detector and an estimator. Both ``evaluate`` and the making of responses rest on this."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from nuosc_dnn.core.arrays import Flags
from nuosc_dnn.core.errors import InputError, NuoscWarning, unknown_name
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.detector.final_states import FinalStates
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.detector.observe import observe, observe_final_states
from nuosc_dnn.events.model import CHUNK_SIZE, Events
from nuosc_dnn.events.selection import Tally, select
from nuosc_dnn.events.shipped import ShippedPart
from nuosc_dnn.events.source import Part, Paths, Source, as_source
from nuosc_dnn.reco.architecture import HIDDEN
from nuosc_dnn.reco.calorimetry import calorimetric, lepton_alone
from nuosc_dnn.reco.estimate import Estimate, Estimator
from nuosc_dnn.reco.familiarity import Domain, EventSums
from nuosc_dnn.reco.model import Model, load_model
from nuosc_dnn.reco.user_estimator import InputChoice, as_estimator, checked_estimate

_FORMULAS: dict[str, Estimator] = {"calorimetric": calorimetric, "lepton": lepton_alone}


@dataclass(frozen=True)
class Audit:
    """An account of which events were used, and whether they resemble those that the network was trained on.

    Add up the audits of all parts of a source, and ``report`` the sum.
    """

    tally: Tally = field(default_factory=Tally)
    trained_on: int = 0
    event_sums: EventSums = field(default_factory=EventSums)
    domain: Domain | None = None

    def __add__(self, other: "Audit") -> "Audit":
        counts = self.tally + other.tally, self.trained_on + other.trained_on, self.event_sums + other.event_sums
        return Audit(*counts, self.domain or other.domain)

    def _own_notes(self) -> list[str]:
        notes = []
        if self.trained_on:
            notes.append(
                f"left out {self.trained_on:,} of {self.tally.kept:,} events, which the model may have been trained on"
            )
        if self.domain and (differences := self.event_sums.differences(self.domain)):
            notes.append(
                f"the events are unlike the model's training set: {'; '.join(differences)}. "
                "Its estimates may be biased; `nuosc train` fits a model to yours"
            )
        return notes

    def notes(self) -> list[str]:
        """What a user should know, in sentences."""
        return self.tally.notes() + self._own_notes()

    def report(self) -> None:
        """Raise an error if no event is left, and otherwise give each note as a warning."""
        self.tally.report()
        if self.trained_on == self.tally.kept:
            raise InputError("the model was trained on all of these events. Give events that it has not seen")
        for note in self._own_notes():
            warnings.warn(note, NuoscWarning, stacklevel=2)


@dataclass(frozen=True)
class Reconstructed:
    """The usable events of one part, which may be none, with what was seen and estimated of each."""

    events: Events
    seen: Observables
    estimate: Estimate
    audit: Audit


@lru_cache(maxsize=12)  # as many as there are shipped files
def _observed_once(part: ShippedPart, detector: Detector, seed: int, atmospheric: bool) -> Observables:
    """Every response of a comparison needs the same shipped events in the same detector."""
    return observe(select(part.read())[0], detector, seed, atmospheric)


@dataclass(frozen=True)
class Reconstruction:
    """A function that reads a part of a source, simulates the detector, and applies an estimator.

    It keeps only charged-current νe and νμ events, and of those only the ones that a network was not trained on. It can
    be pickled, to run in another process. ``measures_directions`` may be False for an estimator that uses no momentum.
    """

    estimator: Estimator
    detector: Detector = field(default_factory=Detector.realistic)
    atmospheric: bool = False
    seed: int = 0
    measures_directions: bool = True

    @classmethod
    def of(
        cls,
        estimator: str | Path | Estimator,
        detector: Detector | str | Path | None = None,
        atmospheric: bool | None = None,
        seed: int = 0,
        inputs: InputChoice | None = None,
    ) -> "Reconstruction":
        """Make a reconstruction from what a user gives.

        ``estimator`` is a function, a torch module, a model or its path, or one of the names calorimetric, lepton,
        paper and best. ``detector`` and ``atmospheric`` default to those of a given model, and otherwise to the
        realistic detector and the beam. ``inputs`` is as in ``as_estimator``.
        """
        if inputs is not None and isinstance(estimator, str | Path | Model):
            raise InputError("inputs are for a function or torch module of your own. A model chooses its own")
        if isinstance(estimator, str | Path):
            if estimator not in (names := [*_FORMULAS, *HIDDEN]) and not Path(estimator).exists():
                raise InputError(f"{unknown_name('model', str(estimator), names)}; or give the path of a model file")
            estimator = _FORMULAS[estimator] if estimator in _FORMULAS else load_model(estimator, detector, atmospheric)
        if not isinstance(estimator, Model):
            return cls(as_estimator(estimator, inputs), as_detector(detector), bool(atmospheric), seed)
        card, chosen = estimator.card, None if detector is None else as_detector(detector)
        estimator.check(chosen, atmospheric)
        # If the detector is a user's function, a saved model holds only its name, so the given one has to be used.
        return cls(estimator, chosen if chosen and chosen.function_name else card.detector, card.atmospheric, seed)

    def is_unseen(self, events: Events) -> Flags:
        """Which events the estimator was not trained on. For anything but a ``Model``, that is all of them."""
        return self.estimator.unseen(events) if isinstance(self.estimator, Model) else np.ones(len(events), bool)

    def __call__(self, part: Part) -> Reconstructed:
        events, tally = select(part.read())
        model = self.estimator if isinstance(self.estimator, Model) else None
        if not (unseen := self.is_unseen(events)).all():
            events = events[unseen]
        if isinstance(part, ShippedPart) and not self.detector.function_name:
            seen = _observed_once(part, self.detector, self.seed, self.atmospheric)[unseen]  # this makes a copy
        else:
            settings = self.detector, self.seed, self.atmospheric
            seen = observe_final_states(FinalStates.of(events), *settings, measures_directions=self.measures_directions)
        audit = Audit(tally, tally.kept - len(events))
        if model:
            audit = replace(audit, event_sums=EventSums.of(events, seen, model.card.domain), domain=model.card.domain)
        return Reconstructed(events, seen, checked_estimate(self.estimator(seen), len(events)), audit)

    def stream(self, events: Paths | Source | None, size: int = CHUNK_SIZE) -> Iterator[Reconstructed]:
        """Reconstruct each part of the events in turn. After the last, report the sum of their audits."""
        audit = Audit()
        for part in map(self, as_source(events).parts(size)):
            audit += part.audit
            yield part
        audit.report()
