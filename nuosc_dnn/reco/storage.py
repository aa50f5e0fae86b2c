"""A model on disk: one safetensors file, whose header holds the card as JSON. Loading it runs no code."""

import hashlib
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.core.errors import InputError, invalid
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.reco.architecture import output_count
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.features import feature_names

# A file of version 1 reads as one of version 2 that has no layers for single particles and no detector effects.
_FORMAT, _READABLE = "2", ("1", "2")


def _checksum(card: str, tensors: dict[str, Floats]) -> str:
    return hashlib.sha256(b"".join([card.encode(), *(tensors[name].tobytes() for name in sorted(tensors))])).hexdigest()


def _shapes(card: ModelCard) -> dict[str, tuple[int, ...]]:
    """The shape that each tensor must have in a model with this card."""

    def stack(prefix: str, inputs: int, sizes: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {f"{prefix}low": (inputs,), f"{prefix}high": (inputs,)}
        for layer, (before, after) in enumerate(pairwise(sizes)):
            shapes |= {f"{prefix}weight.{layer}": (after, before), f"{prefix}bias.{layer}": (after,)}
        return shapes

    inputs, pooled = len(card.features), sum(card.particle_hidden[-1:])
    shapes = stack("", inputs, (inputs + pooled, *card.hidden, output_count(card.method, card.atmospheric)))
    if card.particle_hidden:
        inputs = len(card.particle_features)
        shapes |= stack("particle.", inputs, (inputs, *card.particle_hidden))
    return shapes


def write_model(path: Path, card: ModelCard, tensors: dict[str, Floats], overwrite: bool) -> None:
    text = card.model_dump_json()
    header = {"nuosc_model": _FORMAT, "card": text, "sha256": _checksum(text, tensors)}
    with staged_file(path, overwrite) as scratch:
        scratch.write_bytes(save(tensors, header))


def read_model(path: Path) -> tuple[ModelCard, dict[str, Floats]]:
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if "nuosc_model" not in header:
                raise InputError(f"{path}: not a model of nuosc-dnn. `nuosc train` makes one")
            if header["nuosc_model"] not in _READABLE:
                raise InputError(f"{path}: model format version {header['nuosc_model']} needs a newer nuosc-dnn")
            tensors = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except SafetensorError as error:
        raise InputError(f"{path}: corrupt, or not a model file ({error}). Copy or train it again") from None
    if header.get("sha256") != _checksum(header.get("card", ""), tensors):
        raise InputError(f"{path}: corrupt model file: its checksum does not match. Copy or train it again")
    try:
        card = ModelCard.model_validate_json(header["card"])
    except ValidationError as error:
        raise invalid(str(path), error) from None
    of_events, of_particles = feature_names(card.method, card.detector, card.atmospheric)
    is_ours = card.features == of_events and card.particle_features == (of_particles if card.particle_hidden else ())
    if not is_ours or _shapes(card) != {name: tensor.shape for name, tensor in tensors.items()}:
        raise InputError(f"{path}: the model's inputs or layers are not those of this nuosc-dnn. Train it again")
    return card, tensors
