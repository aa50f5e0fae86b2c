import numpy as np
import pytest


@pytest.fixture(scope="session")
def table():
    """Events whose energies, to four decimals, survive any format unchanged."""
    random = np.random.default_rng(1)
    true = random.uniform(0.4, 6, 1500).round(4)
    return {
        "E_true": true,
        "E_reco": (true * random.normal(0.95, 0.1, true.size)).round(4),
        "w": random.uniform(-0.2, 2, true.size).round(4),
        "pdg": random.choice([12, -12, 14, -14], true.size),
        "sample": random.choice(["qe like", "other"], true.size),
    }


@pytest.fixture(scope="session")
def assert_alike():
    def check(one, other, atol=1e-12):
        assert one.classes == other.classes
        assert one.kernels.keys() == other.kernels.keys()
        for species in one.kernels:
            first, second = (each.matrix(species, np.linspace(0.5, 5.5, 11)) for each in (one, other))
            assert first.covered[2:].all()
            np.testing.assert_allclose(first.probabilities, second.probabilities, atol=atol)

    return check
