"""Events, through a detector, to an estimate: the step that evaluation and matrix filling share."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.errors import InputError, NuoscWarning, unknown_name
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.detector.observe import observe
from nuosc_dnn.events.model import CHUNK_SIZE, Events
from nuosc_dnn.events.selection import Tally, select
from nuosc_dnn.events.source import Part, Paths, Source, as_source
from nuosc_dnn.reco.architecture import HIDDEN
from nuosc_dnn.reco.calorimetry import calorimetric, lepton_alone
from nuosc_dnn.reco.estimate import Estimate, Estimator, unit_vectors
from nuosc_dnn.reco.familiarity import Census, Domain
from nuosc_dnn.reco.model import Model, load_model

_FORMULAS: dict[str, Estimator] = {"calorimetric": calorimetric, "lepton": lepton_alone}


@dataclass(frozen=True)
class Audit:
    """What became of a stream's events. Add the audits of its parts, and ``report`` the sum."""

    tally: Tally = field(default_factory=Tally)
    trained_on: int = 0
    census: Census = field(default_factory=Census)
    domain: Domain | None = None

    def __add__(self, other: "Audit") -> "Audit":
        counts = self.tally + other.tally, self.trained_on + other.trained_on, self.census + other.census
        return Audit(*counts, self.domain or other.domain)

    def _own_notes(self) -> list[str]:
        notes = []
        if self.trained_on:
            notes.append(
                f"left out {self.trained_on:,} of {self.tally.kept:,} events, which the model may have been trained on"
            )
        if self.domain and (differences := self.census.differences(self.domain)):
            notes.append(
                f"the events are unlike the model's training set: {'; '.join(differences)}. "
                "Its estimates may be biased; `nuosc train` fits a model to yours"
            )
        return notes

    def notes(self) -> list[str]:
        """What a user should know, in sentences."""
        return self.tally.notes() + self._own_notes()

    def report(self) -> None:
        """Refuse a stream that left no event, and warn of each note."""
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


@dataclass(frozen=True)
class Reconstruction:
    """A picklable function from a part of a source to ``Reconstructed``.

    It keeps the charged-current νe and νμ events that the estimator, if it is a model, was not fitted on.
    """

    estimator: Estimator
    detector: Detector = field(default_factory=Detector)
    atmospheric: bool = False
    seed: int = 0

    @classmethod
    def of(
        cls,
        estimator: str | Path | Estimator,
        detector: Detector | None = None,
        atmospheric: bool | None = None,
        seed: int = 0,
    ) -> "Reconstruction":
        """``estimator`` is a function, a model, a model's path, or one of calorimetric, lepton, paper and best.

        ``detector`` and ``atmospheric`` default to a given model's own, and otherwise to Table 1 and the beam.
        """
        if isinstance(estimator, str | Path):
            if estimator not in (names := [*_FORMULAS, *HIDDEN]) and not Path(estimator).exists():
                raise InputError(f"{unknown_name('model', str(estimator), names)}; or give the path of a model file")
            estimator = _FORMULAS[estimator] if estimator in _FORMULAS else load_model(estimator, detector, atmospheric)
        if not isinstance(estimator, Model):
            return cls(estimator, detector or Detector(), bool(atmospheric), seed)
        estimator.check(detector, atmospheric)
        return cls(estimator, estimator.card.detector, estimator.card.atmospheric, seed)

    def __call__(self, part: Part) -> Reconstructed:
        events, tally = select(part.read())
        model = self.estimator if isinstance(self.estimator, Model) else None
        if model and not (unseen := model.unseen(events)).all():
            events = events[unseen]
        seen = observe(events, self.detector, self.seed, self.atmospheric)
        audit = Audit(tally, tally.kept - len(events))
        if model:
            audit = replace(audit, census=Census.of(events, seen, model.card.domain), domain=model.card.domain)
        return Reconstructed(events, seen, _checked(self.estimator(seen), len(events)), audit)

    def stream(self, events: Paths | Source | None, size: int = CHUNK_SIZE) -> Iterator[Reconstructed]:
        """Each part in turn. The sum of their audits is reported after the last."""
        audit = Audit()
        for part in map(self, as_source(events).parts(size)):
            audit += part.audit
            yield part
        audit.report()


def _checked(answer: object, count: int) -> Estimate:
    """A user's estimator may return bare energies, as any array or tensor, and may go wrong."""
    estimate = answer if isinstance(answer, Estimate) else Estimate(answer)  # type: ignore[arg-type]
    columns: dict[str, Any] = {}
    for name in (column.name for column in fields(Estimate) if column.name != "density"):
        if (values := getattr(estimate, name)) is None and name != "energy":
            continue
        values = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, float)
        shape = (count, 3) if name == "direction" else (count,)
        if values.shape not in (shape, (*shape, 1)):
            raise InputError(f"the estimator's {name} has shape {values.shape}, and {count} events need {shape}")
        if faults := np.count_nonzero(~np.isfinite(values)):
            raise InputError(
                f"the estimator's {name} is NaN or infinite {faults} times in {count} events. "
                "Give a number for every event, also for one in which nothing is seen"
            )
        columns[name] = unit_vectors(values.reshape(shape)) if name == "direction" else values.reshape(shape)
    return replace(estimate, **columns)
