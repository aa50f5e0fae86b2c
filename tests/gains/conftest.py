import numpy as np
import pytest

import nuosc_dnn as nd


@pytest.fixture(scope="session")
def dune():
    return nd.load_experiment("dune")


@pytest.fixture(scope="session")
def toy():
    """Makes a response from events with a known resolution: one width, or one for each class."""

    def make(size=40_000, seed=0, widths=(0.1,), energies=(0.2, 20), scale=1.0, **options):
        random = np.random.default_rng(seed)
        true, labels = np.exp(random.uniform(*np.log(energies), size)), random.integers(len(widths), size=size)
        reconstructed = scale * true * random.lognormal(0, np.array(widths)[labels])
        return nd.response_from_energies(true, reconstructed, classes=labels if len(widths) > 1 else None, **options)

    return make


@pytest.fixture(scope="session")
def gain():
    def of(baseline, other, figure):
        return nd.compare(baseline, {"other": other}, figures=[figure]).gains["other"][figure]

    return of
