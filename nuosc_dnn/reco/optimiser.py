"""The training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import track
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observables import Floats
from nuosc_dnn.reco.examples import Examples, examples
from nuosc_dnn.reco.features import BLOCK, Method
from nuosc_dnn.reco.losses import best_loss, paper_loss
from nuosc_dnn.reco.network import Network
from nuosc_dnn.reco.store import Rows, Store

_LEARNING_RATE = {"paper": 6e-3, "best": 4e-3}
_WEIGHT_DECAY = {"paper": 0.01, "best": 0.05}
_WARM_UP = 0.03
_MOST_VALIDATION_EVENTS = 100_000


@dataclass(frozen=True)
class Fitted:
    tensors: dict[str, Floats]
    training_loss: list[float]
    validation_loss: list[float]
    validation_events: int


def fit(
    store: Store, factors: Array, method: Method, detector: Detector, atmospheric: bool, epochs: int, seed: int
) -> Fitted:
    """AdamW, with a rate that falls linearly to zero. The epoch with the least validation loss is kept."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    random = np.random.default_rng(seed)
    loss_of: Callable[..., torch.Tensor] = paper_loss if method == "paper" else best_loss
    batch_size = int(np.clip(len(store.training) // 200, 128, 1024))

    def weights(rows: Rows) -> Array:
        return rows["weight"] * factors[rows["cell"]]

    def smeared(rows: Rows, weight: Array) -> Examples:
        smearing = int(random.integers(2**62))
        return examples(rows, store.states(rows), weight, method, detector, atmospheric, smearing).to(device)

    def groups() -> Iterator[tuple[Examples, float]]:
        """An epoch, each group with its share of it. Light events take part now and then, at weight 1."""
        for rows in store.shuffled(random):
            weight = weights(rows)
            if (drawn := random.random(len(rows)) < np.abs(weight)).any():
                weight = np.copysign(np.maximum(np.abs(weight[drawn]), 1), weight[drawn])
                yield smeared(rows[drawn], weight), len(rows) / len(store.training)

    rows = store.validation[:: -(-len(store.validation) // _MOST_VALIDATION_EVENTS)]
    validation = smeared(rows, weights(rows))
    sample = next(groups())[0].values
    low, high = sample.amin(0), sample.amax(0)
    # The caller's random state is left alone, and a seed starts alike on every device.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network(method, atmospheric, sample.cpu()).to(device)
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY[method], fused=True
    )

    def total_loss(batch: Examples) -> torch.Tensor:
        return loss_of(network(batch.values), batch, atmospheric) @ batch.weight

    training_loss, validation_loss, best, progress = [], [np.inf], {}, 0.0
    for _ in track(range(epochs), "training, epoch"):
        loss_sum, weight_sum = torch.zeros((), device=device), torch.zeros((), device=device)
        for group, share in groups():
            low, high = torch.minimum(low, group.values.amin(0)), torch.maximum(high, group.values.amax(0))
            weight_sum += group.weight.sum()
            for batch in (batches := group.pieces(batch_size)):
                progress += share / epochs / len(batches)
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE[method] * max(
                    min(progress / _WARM_UP, 1 - progress), 0
                )
                optimiser.zero_grad()
                loss = total_loss(batch)
                (loss / batch_size).backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
                optimiser.step()
                loss_sum += loss.detach()
        training_loss.append(float(loss_sum / weight_sum))
        with torch.no_grad():
            score = float(sum(map(total_loss, validation.pieces(BLOCK))) / validation.weight.sum())
        if score < min(validation_loss):
            best = network.plain_layers()
        validation_loss.append(score if np.isfinite(score) else np.inf)
    if not best:
        raise InputError("the training found no finite loss. Check the events' weights and energies")
    ranges = {"low": low.cpu().numpy(), "high": high.cpu().numpy()}
    return Fitted(best | ranges, training_loss, validation_loss[1:], len(rows))
