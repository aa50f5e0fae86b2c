import json
import pickle
import subprocess
import sys
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import stats
from scipy.spatial.transform import Rotation

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.columns import MOMENTUM
from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.detector.observe import observe
from nuosc_dnn.events.source import read_events
from nuosc_dnn.reco.evaluation import evaluate
from nuosc_dnn.reco.mixture import Mixture
from nuosc_dnn.reco.model import load_model


@pytest.fixture(scope="module")
def sample():
    return read_events()[::10]


@pytest.fixture
def saved(tmp_path):
    load_model("paper", "paper").save(path := tmp_path / "model")
    return path


def transformed(seen, matrix):
    rows = seen.particle_rows.copy()
    rows[:, MOMENTUM] = rows[:, MOMENTUM] @ matrix.T
    return replace(seen, particle_rows=rows)


@pytest.mark.parametrize("atmospheric", [False, True])
@pytest.mark.parametrize(
    "detector", [Detector.realistic(), *map(Detector.paper, NEUTRON_SCENARIOS)], ids=lambda x: x.name
)
def test_shipped_models_beat_calorimetry(sample, detector, atmospheric):
    setting = detector, atmospheric, (1, 6)
    plain, paper, best = (evaluate(sample, name, *setting) for name in ("calorimetric", "paper", "best"))
    assert paper.resolution < plain.resolution
    assert best.half_width_68 < 0.95 * plain.half_width_68
    assert best.coverage_68 == pytest.approx([0.68], abs=0.03)
    assert best.coverage_95 == pytest.approx([0.95], abs=0.02)
    assert best.tagged_antineutrinos - best.tagged_neutrinos > 0.45
    if atmospheric:
        assert best.angle_68 < plain.angle_68
        assert best.coverage_angle_68 == pytest.approx([0.68], abs=0.03)


def test_the_uncertainty_ranks_events(sample):
    estimate = load_model("best")(observe(sample))
    quartiles = np.array_split((estimate.energy / sample.energy)[np.argsort(estimate.uncertainty)], 4)
    widths = [stats.iqr(ratios) for ratios in quartiles]
    assert widths == sorted(widths)
    assert widths[3] > 2.5 * widths[0]


@pytest.mark.parametrize("name", ["paper", "best"])
def test_chunks_and_pickling_change_nothing(sample, name):
    model, seen = load_model(name), observe(sample)
    copy = pickle.loads(pickle.dumps(model))
    pieces = [copy(seen[start:stop]).energy for start, stop in ((0, 0), (0, 1), (1, 1234), (1234, None))]
    assert np.allclose(np.concatenate(pieces), model(seen).energy, rtol=1e-5)


@pytest.mark.parametrize("atmospheric", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
def test_best_respects_the_symmetry(sample, atmospheric, mirror):
    rotation = Rotation.from_rotvec([0.7, -1.1, 0.4] if atmospheric else [0, 0, 1.3]).as_matrix() * [mirror, 1, 1]
    model, seen = load_model("best", atmospheric=atmospheric), observe(sample, atmospheric=atmospheric)
    seen = seen[seen.visible_energy > 0]
    before, after = model(seen), model(transformed(seen, rotation))
    assert np.isclose(after.energy, before.energy, rtol=1e-3).mean() > 0.999
    if atmospheric:
        assert np.isclose(after.direction, before.direction @ rotation.T, atol=1e-3).mean() > 0.999


@pytest.mark.parametrize("name", ["paper", "best"])
def test_estimates_stay_sane_far_from_the_training_events(sample, name):
    model, particles = load_model(name), sample.particles
    assert np.all(np.abs(model(observe(replace(sample, particles=particles[:, :0])[:20])).energy - 0.3) < 0.3)
    scaled = ak.zip({"pdg": particles.pdg} | {axis: 5 * particles[axis] for axis in ("px", "py", "pz")})
    huge = observe(replace(sample, particles=scaled)[(sample.energy > 10) & (abs(sample.neutrino) == 12)])
    assert np.median(model(huge).energy / huge.visible_energy) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("probability", [1e-4, 0.16, 0.5, 0.975])
def test_quantiles_invert_the_distribution(probability):
    random = np.random.default_rng(0)
    weights, centres = random.dirichlet([0.3] * 5, 2000), random.normal(0, 0.4, (2000, 5))
    widths = np.exp(random.uniform(-7, 0, (2000, 5)))
    quantile = Mixture(np.full(2000, 2.0), *np.float32([weights, centres, widths])).quantile(probability)
    below = (weights * stats.logistic.cdf(np.log(quantile / 2)[:, None], centres, widths)).sum(axis=1)
    assert below == pytest.approx(probability, rel=1e-3)


@pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")
@pytest.mark.parametrize("name", ["paper", "best"])
def test_models_of_format_1_give_what_they_gave(shared, name):
    expected = json.loads((shared / "released/expected.json").read_text())
    found = evaluate(shared / "events/genie_numubar_rhc.root", shared / f"released/{name}.safetensors")
    assert found.half_width_68 == pytest.approx(expected[name], rel=1e-3)


def test_using_a_model_does_not_load_torch():
    code = "import sys; from nuosc_dnn.reco.evaluation import evaluate; evaluate(None); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_another_detector_or_geometry_is_refused(sample, saved):
    with pytest.raises(InputError, match="neutrons: none, not energy"):
        load_model(saved, Detector.paper("energy"))
    with pytest.raises(InputError, match=r"proton\.threshold: 0\.03, not 0\.05"):
        load_model("best", Detector(proton={"threshold": 0.05}))
    with pytest.raises(InputError, match="trained for beam events"):
        load_model(saved)(observe(sample, "paper", atmospheric=True))
    with pytest.raises(InputError, match="paper, not realistic"):
        load_model(saved)(observe(sample))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"0.03,", b"0.04,"),
        lambda data: pickle.dumps({"weights": [1, 2]}),
    ],
)
def test_a_corrupt_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="model: corrupt"):
        load_model(saved)


@pytest.mark.parametrize(("change", "message"), [({"nuosc_model": "3"}, "needs a newer"), (None, "not a model of")])
def test_a_newer_or_foreign_file_is_refused(saved, change, message):
    with safe_open(saved, "numpy") as file:
        header = change and file.metadata() | change
    save_file(load_model("paper").tensors, saved.with_name("other"), header)
    with pytest.raises(InputError, match=message):
        load_model(saved.with_name("other"))
