"""The sizes of the networks and the meaning of their outputs. Training (torch) and use (numpy) both read them here."""

from typing import Any

from nuosc_dnn.reco.features import Method

HIDDEN: dict[Method, tuple[int, ...]] = {"paper": (64, 16, 32), "best": (192, 192, 192)}
# `best` is a deep set: these layers see one particle at a time, and their sum over the event joins the other inputs.
PARTICLE_HIDDEN: dict[Method, tuple[int, ...]] = {"paper": (), "best": (48, 48)}
COMPONENTS = 5  # the logistic distributions in the mixture that `best` predicts
LOG_WIDTH_RANGE = (-7.0, 0.5)

# The positions of the outputs. `paper` gives ln(E / base energy), where the base is about the calorimetric energy.
# `best` gives a distribution of that quantity, as a mixture, and then the log odds that the event is an antineutrino.
# For atmospheric events `best` adds the logarithm of its 68% angle, and both end with a correction to the direction.
ENERGY = 0
LOGITS, CENTRES, LOG_WIDTHS = (slice(part * COMPONENTS, (part + 1) * COMPONENTS) for part in range(3))
SIGN = 3 * COMPONENTS
LOG_ANGLE = SIGN + 1
TURN = slice(-3, None)


def output_count(method: Method, atmospheric: bool) -> int:
    return 1 + 3 * atmospheric if method == "paper" else SIGN + 1 + 4 * atmospheric


def pointing(outputs: Any, origin: Any, axes: Any) -> Any:
    """A vector along the predicted direction, not of unit length. It works on numpy arrays and on torch tensors."""
    return origin + (outputs[:, TURN, None] * axes).sum(1)
