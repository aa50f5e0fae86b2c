"""A trained network. It runs on numpy alone: torch is needed only to train."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observables import Floats, Observables
from nuosc_dnn.events.model import Events
from nuosc_dnn.reco import architecture
from nuosc_dnn.reco.card import ModelCard, lot
from nuosc_dnn.reco.estimate import Estimate, unit_vectors
from nuosc_dnn.reco.features import BLOCK, network_inputs
from nuosc_dnn.reco.mixture import Mixture
from nuosc_dnn.reco.storage import read_model, write_model

SHIPPED = Path(__file__).parents[1] / "data" / "models"


def _geometry(atmospheric: bool) -> str:
    return "atmospheric" if atmospheric else "beam"


def shipped_name(method: str, neutrons: str, atmospheric: bool) -> str:
    return f"{method}-{_geometry(atmospheric)}-{neutrons}.safetensors"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An estimator: ``model(observables)`` is an ``Estimate``. ``card`` says what it is for and how it was trained.

    ``tensors`` holds the range of each input (``low``, ``high``) and the layers (``weight.0``, ``bias.0``, …).
    """

    card: ModelCard
    tensors: dict[str, Floats]

    def __repr__(self) -> str:
        card = self.card
        return f"<model {card.method}, {_geometry(card.atmospheric)}, neutrons={card.detector.neutrons}>"

    def __call__(self, seen: Observables) -> Estimate:
        card = self.card
        if seen.detector != card.detector or seen.atmospheric != card.atmospheric:
            self.check(seen.detector, seen.atmospheric)
        outputs = np.empty((len(seen), architecture.output_count(card.method, card.atmospheric)), np.float32)
        base_energy, pointing = np.empty(len(seen), np.float32), np.empty((len(seen), 3), np.float32)
        for start in range(0, len(seen), BLOCK):
            block = slice(start, start + BLOCK)
            inputs = network_inputs(seen[block], card.method)
            outputs[block], base_energy[block] = self._forward(inputs.values), inputs.base_energy
            if card.atmospheric:
                pointing[block] = architecture.pointing(outputs[block], inputs.origin, inputs.axes)
        direction = unit_vectors(pointing) if card.atmospheric else None

        def exp(column: int, sign: int = 1) -> Any:
            return np.exp(sign * outputs[:, column].astype(float))

        if card.method == "paper":
            return Estimate(base_energy * exp(architecture.ENERGY), direction=direction)
        density = Mixture.from_outputs(outputs, base_energy)
        energy = density.quantile(0.5)
        return Estimate(
            energy,
            uncertainty=(density.quantile(0.84) - density.quantile(0.16)) / (2 * energy),
            antineutrino_score=1 / (1 + exp(architecture.SIGN, -1)) if card.scores_sign else None,
            direction=direction,
            direction_uncertainty=np.minimum(exp(architecture.LOG_ANGLE), np.pi) if card.atmospheric else None,
            density=density,
        )

    def _forward(self, values: Floats) -> Floats:
        # Outside the range met in training, the correction to calorimetry is held instead of extrapolated.
        values = np.clip(values, self.tensors["low"], self.tensors["high"])
        for layer in range(len(self.card.hidden) + 1):
            if layer:
                values *= 0.5  # SiLU, x σ(x), by way of tanh: quicker, and it cannot overflow.
                gate = np.tanh(values)
                gate += 1
                values *= gate
            values = values @ self.tensors[f"weight.{layer}"].T
            values += self.tensors[f"bias.{layer}"]
        return values

    def check(self, detector: Detector | None, atmospheric: bool | None, name: str = "the model") -> None:
        """Refuse a detector or a geometry other than the model's own. None stands for its own."""
        card = self.card
        if atmospheric is not None and atmospheric != card.atmospheric:
            raise InputError(
                f"{name} was trained for {_geometry(card.atmospheric)} events, not {_geometry(atmospheric)} ones. "
                f"{'Pass' if card.atmospheric else 'Leave out'} --atmospheric, or use another model"
            )
        if detector is not None and (differences := card.detector.differences(detector)):
            raise InputError(
                f"{name} was trained for another detector ({'; '.join(differences)}). "
                "Use the model's detector, or train a model for yours with `nuosc train`"
            )

    def unseen(self, events: Events) -> NDArray[np.bool_]:
        """Which of the events the network was certainly not fitted on: those of other files, and those held out."""
        files = list(events.provenance.inputs.values()) or [""]
        return lot(events.key) < min(self.card.held_out.get(digest, 1.0) for digest in files)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write one safetensors file, with the card as JSON in its header."""
        write_model(Path(path), self.card, self.tensors, overwrite)


def load_model(name: str | Path, detector: Detector | None = None, atmospheric: bool | None = None) -> Model:
    """A shipped model, "paper" or "best", or a saved one. It is refused if trained for another detector or geometry.

    Left out, ``detector`` and ``atmospheric`` are those of a saved model; for a shipped one, Table 1 and the beam.
    """
    if name in architecture.HIDDEN:
        path = SHIPPED / shipped_name(str(name), (detector or Detector()).neutrons, bool(atmospheric))
    elif not (path := Path(name)).is_file():
        raise InputError(f"{name}: no such model file. Give the path of one, or a shipped model: paper, best")
    model = Model(*read_model(path))
    model.check(detector, atmospheric, f"the model {name}")
    return model
