"""A trained network. It runs on numpy alone: torch is needed only to train."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.events.model import Events
from nuosc_dnn.reco import architecture
from nuosc_dnn.reco.card import ModelCard, uniform_hash
from nuosc_dnn.reco.estimate import Estimate, unit_vectors
from nuosc_dnn.reco.features import BLOCK, EventInputs, network_inputs, particle_inputs
from nuosc_dnn.reco.mixture import Mixture
from nuosc_dnn.reco.storage import read_model, write_model

SHIPPED = Path(__file__).parents[1] / "data" / "models"


def _geometry(atmospheric: bool) -> str:
    return "atmospheric" if atmospheric else "beam"


def shipped_name(method: str, detector: Detector, atmospheric: bool) -> str:
    """The file name of the shipped model whose detector is most like this one."""
    return (
        f"{method}-{_geometry(atmospheric)}-{detector.neutrons if detector.is_idealised else 'realistic'}.safetensors"
    )


def _silu(values: Floats) -> Floats:
    """The activation function x / (1 + exp(−x)), computed in place. Using tanh is quicker, and cannot overflow."""
    values *= 0.5
    gate = np.tanh(values)
    gate += 1
    values *= gate
    return values


@kernel
def _sums_by_event(values: Floats, counts: NDArray[np.int64]) -> Floats:
    sums, row = np.zeros((len(counts), values.shape[1]), np.float32), 0
    for event in range(len(counts)):
        for _ in range(counts[event]):
            for column in range(values.shape[1]):
                sums[event, column] += values[row, column]
            row += 1
    return sums


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained network. Call it with ``Observables`` to get an ``Estimate``. ``train`` and ``load_model`` give one.

    Attributes:
        card: What the network is for, and how it was trained.
        tensors: The range of each input (``low``, ``high``) and the layers (``weight.0``, ``bias.0``, …). Those that
            see single particles have the same names after ``particle.``.

    >>> import nuosc_dnn as nd
    >>> nd.load_model("paper")(nd.observe(nd.read_events()[:10])).energy.shape
    (10,)
    """

    card: ModelCard
    tensors: dict[str, Floats]

    def __repr__(self) -> str:
        card = self.card
        return f"<model {card.method}, {_geometry(card.atmospheric)}, detector: {card.detector.name}>"

    def __call__(self, seen: Observables) -> Estimate:
        """Estimate the neutrino's energy in each event.

        Args:
            seen: The observables, from the detector that the network was trained for.

        >>> import nuosc_dnn as nd
        >>> estimate = nd.load_model("best")(nd.observe(nd.read_events()[:10]))
        >>> estimate.antineutrino_score.shape
        (10,)
        """
        card = self.card
        if seen.detector != card.detector or seen.atmospheric != card.atmospheric:
            self.check(seen.detector, seen.atmospheric)
        outputs = np.empty((len(seen), architecture.output_count(card.method, card.atmospheric)), np.float32)
        base_energy, pointing = np.empty(len(seen), np.float32), np.empty((len(seen), 3), np.float32)
        for start in range(0, len(seen), BLOCK):
            block = slice(start, start + BLOCK)
            inputs = network_inputs(part := seen[block], card.method)
            outputs[block], base_energy[block] = self._forward(part, inputs), inputs.base_energy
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

    def _within_range(self, values: Floats, prefix: str = "") -> Floats:
        """Clip the inputs to the range that they had in training, so that the network never extrapolates."""
        return np.clip(values, self.tensors[f"{prefix}low"], self.tensors[f"{prefix}high"])

    def _layers(self, values: Floats, count: int, prefix: str = "") -> Floats:
        for layer in range(count):
            values = (_silu(values) if layer else values) @ self.tensors[f"{prefix}weight.{layer}"].T
            values += self.tensors[f"{prefix}bias.{layer}"]
        return values

    def _forward(self, seen: Observables, inputs: EventInputs) -> Floats:
        card, values = self.card, self._within_range(inputs.values)
        if card.particle_hidden:
            particles = particle_inputs(seen, inputs, card.method)
            each = self._within_range(particles.values, "particle.")
            each = _silu(self._layers(each, len(card.particle_hidden), "particle."))
            values = np.hstack([values, np.arcsinh(_sums_by_event(each, particles.counts))])
        return self._layers(values, len(card.hidden) + 1)

    def check(self, detector: Detector | None, atmospheric: bool | None, name: str = "the model") -> None:
        """Raise ``InputError`` if the network was trained for another detector or other events than these.

        Args:
            detector: The detector to check. None accepts any.
            atmospheric: Whether the events are atmospheric. None accepts both.
            name: What the error message calls the model.

        >>> load_model("paper").check(Detector.realistic(), atmospheric=False)
        """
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
        """Find the events that the network was certainly not trained on, and that may therefore test it.

        They are the events of other files, and those of its training files that were held out.

        Args:
            events: Events in memory, as ``read_events`` gives them.

        Returns:
            A mask that is True for those events.

        >>> import nuosc_dnn as nd
        >>> bool(nd.load_model("best").unseen(nd.read_events()[:100]).all())
        True
        """
        unseen, hashes = np.ones(len(events), bool), uniform_hash(events.key)
        # Events in memory may come from several files, and then each could be from any of them.
        for digest in list(events.provenance.inputs.values()) or [""]:
            is_unread = events.entry >= self.card.entries_read.get(digest, np.inf)
            unseen &= is_unread | (hashes < self.card.held_out.get(digest, 1.0))
        return unseen

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the network to one safetensors file, which ``load_model`` opens again.

        Args:
            path: The file to write.
            overwrite: Whether a file that exists already may be replaced.

        >>> file = getfixture("tmp_path") / "mine.safetensors"
        >>> load_model("paper").save(file)
        >>> load_model(file)
        <model paper, beam, detector: realistic>
        """
        write_model(Path(path), self.card, self.tensors, overwrite)


def load_model(
    name: str | Path, detector: Detector | str | Path | None = None, atmospheric: bool | None = None
) -> Model:
    """Load a trained network. It is refused if it was trained for another detector or geometry than is asked for.

    Args:
        name: A shipped model, "paper" or "best", or the path of a saved one.
        detector: By default a saved model's own, and for a shipped one the realistic detector.
        atmospheric: By default a saved model's own geometry, and for a shipped one the beam.

    >>> load_model("best", "paper")
    <model best, beam, detector: paper>
    """
    if name in architecture.HIDDEN:
        path = SHIPPED / shipped_name(str(name), as_detector(detector), bool(atmospheric))
    elif not (path := Path(name)).is_file():
        raise InputError(f"{name}: no such model file. Give the path of one, or a shipped model: paper, best")
    model = Model(*read_model(path))
    model.check(None if detector is None else as_detector(detector), atmospheric, f"the model {name}")
    return model
