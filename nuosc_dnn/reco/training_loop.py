"""The training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from nuosc_dnn.core.arrays import Array, Floats
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import track
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.reco.examples import Examples, examples
from nuosc_dnn.reco.features import BLOCK, Method
from nuosc_dnn.reco.generator_penalty import GeneratorPenalty
from nuosc_dnn.reco.losses import best_loss, paper_loss
from nuosc_dnn.reco.network import Network
from nuosc_dnn.reco.store import Store, StoredEvents

_LEARNING_RATE = {"paper": 6e-3, "best": 4e-3}
_WEIGHT_DECAY = {"paper": 0.01, "best": 0.05}
_WARM_UP = 0.03
_MOST_VALIDATION_EVENTS = 100_000


@dataclass(frozen=True)
class TrainedWeights:
    tensors: dict[str, Floats]
    training_loss: list[float]
    validation_loss: list[float]
    validation_events: int


class _Ranges(dict[str, Floats]):
    """The lowest and the highest value that each input has had, under the names that a model stores them by."""

    def widen(self, prefix: str, values: torch.Tensor) -> None:
        if not len(values):
            values = values.new_zeros(1, values.shape[1])
        low, high = values.amin(0).cpu().numpy(), values.amax(0).cpu().numpy()
        self[f"{prefix}low"] = np.minimum(self.get(f"{prefix}low", low), low)
        self[f"{prefix}high"] = np.maximum(self.get(f"{prefix}high", high), high)


def run_training(
    store: Store,
    factors: Array,
    method: Method,
    detector: Detector,
    atmospheric: bool,
    epochs: int,
    seed: int,
    generator_penalty: float,
) -> TrainedWeights:
    """Train with the AdamW optimiser, and keep the weights of the epoch with the lowest validation loss.

    After a short warm-up, the learning rate falls linearly to zero. ``factors`` multiply the weights of each cell's
    events.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    random = np.random.default_rng(seed)
    loss_of: Callable[..., torch.Tensor] = paper_loss if method == "paper" else best_loss
    batch_size = int(np.clip(len(store.training) // 200, 128, 1024))

    def weights(rows: StoredEvents) -> Array:
        return rows["weight"] * factors[rows["cell"]]

    def smeared(rows: StoredEvents, weight: Array) -> Examples:
        smearing = int(random.integers(2**62))
        return examples(rows, store.states(rows), weight, method, detector, atmospheric, smearing).to(device)

    def groups() -> Iterator[tuple[Examples, float]]:
        """Give one epoch's examples in groups, each with its share of the epoch.

        An event with a weight under 1 takes part with that probability, and then with a weight of 1, which saves time.
        """
        for rows in store.shuffled(random):
            weight = weights(rows)
            if (drawn := random.random(len(rows)) < np.abs(weight)).any():
                weight = np.copysign(np.maximum(np.abs(weight[drawn]), 1), weight[drawn])
                yield smeared(rows[drawn], weight), len(rows) / len(store.training)

    rows = store.validation[:: -(-len(store.validation) // _MOST_VALIDATION_EVENTS)]
    validation = smeared(rows, weights(rows))
    sample, ranges = next(groups())[0], _Ranges()
    # This leaves the caller's random numbers alone, and gives the same starting weights on every device.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network(method, atmospheric, sample.values.cpu(), sample.particles.shape[1]).to(device)
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=_WEIGHT_DECAY[method], fused=True
    )

    penalty = GeneratorPenalty(generator_penalty, store.generators, device) if generator_penalty else None

    def total_loss(outputs: torch.Tensor, batch: Examples) -> torch.Tensor:
        return loss_of(outputs, batch, atmospheric) @ batch.weight

    @torch.no_grad()
    def validate() -> float:
        outputs = torch.cat([network(piece) for piece in validation.pieces(BLOCK)])
        loss = total_loss(outputs, validation) + (penalty.value(outputs, validation) if penalty else 0)
        return float(loss / validation.weight.sum())

    training_loss, validation_loss, best, progress = [], [np.inf], {}, 0.0
    for _ in track(range(epochs), "training, epoch"):
        loss_sum, weight_sum = torch.zeros((), device=device), torch.zeros((), device=device)
        for group, share in groups():
            ranges.widen("", group.values)
            if method == "best":
                ranges.widen("particle.", group.particles)
            weight_sum += group.weight.sum()
            for batch in (batches := group.pieces(batch_size)):
                progress += share / epochs / len(batches)
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE[method] * max(
                    min(progress / _WARM_UP, 1 - progress), 0
                )
                optimiser.zero_grad()
                loss = total_loss(outputs := network(batch), batch)
                ((loss + penalty.for_gradient(outputs, batch) if penalty else loss) / batch_size).backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
                optimiser.step()
                loss_sum += loss.detach()
        training_loss.append(float(loss_sum / weight_sum))
        if (score := validate()) < min(validation_loss):
            best = network.plain_layers()
        validation_loss.append(score if np.isfinite(score) else np.inf)
    if not best:
        raise InputError("the training found no finite loss. Check the events' weights and energies")
    return TrainedWeights(best | ranges, training_loss, validation_loss[1:], len(rows))
