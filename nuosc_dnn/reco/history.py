"""How the training of several networks went."""

from collections.abc import Mapping
from pathlib import Path

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.model import Model, load_model


class Losses(Result):
    """The training histories that ``losses`` gives.

    Attributes:
        networks: The card of each network, which holds its ``training_loss`` and ``validation_loss`` in each epoch.
    """

    networks: dict[str, ModelCard]

    def tables(self) -> list[Table]:
        rows = [
            [
                name,
                f"{card.training_events:,}",
                f"{card.validation_events:,}",
                f"{card.best_epoch} of {len(card.training_loss)}",
                *(f"{loss[card.best_epoch - 1]:#.4g}" for loss in (card.training_loss, card.validation_loss)),
            ]
            for name, card in self.networks.items()
        ]
        header = ["network", "training events", "validation events", "epoch kept", "training loss", "validation loss"]
        return [Table("Training", header, rows)]


def losses(models: Mapping[str, Model | str | Path]) -> Losses:
    """Gather the training and validation loss of networks in each epoch, as in Fig. 2 of arXiv:2405.15867.

    Args:
        models: The networks by name. Each is a ``Model``, the path of one, or the name of a shipped one.

    >>> import nuosc_dnn as nd
    >>> card = nd.losses({"shipped": "paper"}).networks["shipped"]
    >>> bool(card.validation_loss[-1] < card.validation_loss[0])
    True
    """
    cards = {name: (model if isinstance(model, Model) else load_model(model)).card for name, model in models.items()}
    return Losses(networks=cards, provenance=Provenance().including(*(card.provenance for card in cards.values())))
