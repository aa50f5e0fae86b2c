"""The loss against the epoch."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nuosc_dnn.plots.style import axes_or_new, styled
from nuosc_dnn.reco.card import ModelCard


@styled
def loss(card: ModelCard, ax: Axes | None = None) -> Axes:
    """Draw a network's loss on the training and the validation events against the epoch.

    Args:
        card: The ``card`` of a model, or an entry of ``losses(…).networks``.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> ax = nd.plots.loss(nd.load_model("paper").card)
    """
    ax, epochs = axes_or_new(ax), np.arange(1, len(card.training_loss) + 1)
    ax.plot(epochs, card.training_loss, marker="o", markersize=4, label="Training")
    ax.plot(epochs, card.validation_loss, marker="s", markersize=4, linestyle="--", label="Validation")
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend()
    return ax
