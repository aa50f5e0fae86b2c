"""The shape of the networks and the meaning of their outputs, for torch in training and numpy in use."""

from typing import Any

from nuosc_dnn.reco.features import Method

HIDDEN: dict[Method, tuple[int, ...]] = {"paper": (64, 16, 32), "best": (192, 192, 192)}
# `best` is a deep set: these layers see one particle at a time, and their sum over the event joins the other inputs.
PARTICLE_HIDDEN: dict[Method, tuple[int, ...]] = {"paper": (), "best": (48, 48)}
COMPONENTS = 5
LOG_WIDTH_RANGE = (-7.0, 0.5)

# Outputs of `paper`: log(E / base energy). Of `best`: a mixture of logistic distributions of that, and the log odds of
# an antineutrino. For atmospheric events, `best` adds the log of its 68% angle, and both end with a change of
# direction.
ENERGY = 0
LOGITS, CENTRES, LOG_WIDTHS = (slice(part * COMPONENTS, (part + 1) * COMPONENTS) for part in range(3))
SIGN = 3 * COMPONENTS
LOG_ANGLE = SIGN + 1
TURN = slice(-3, None)


def output_count(method: Method, atmospheric: bool) -> int:
    return 1 + 3 * atmospheric if method == "paper" else SIGN + 1 + 4 * atmospheric


def pointing(outputs: Any, origin: Any, axes: Any) -> Any:
    """A vector along the predicted direction, from arrays or tensors."""
    return origin + (outputs[:, TURN, None] * axes).sum(1)
