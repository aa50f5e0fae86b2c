import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.response import simulation
from nuosc_dnn.sensitivity import toys

FILES = nd.find_files(nd.__path__[0] + "/data/events/nuwro_*.root")


def counts(response):
    kernels = dict.fromkeys(response.kernels.values())
    return np.concatenate([each.weights.ravel() * each.events.sum() / each.generated.sum() for each in kernels])


# A network's matrix products round by a row's place in its block, which moves the odd event across a bin's edge.
@pytest.mark.parametrize(("name", "most_moved"), [("calorimetric_classes", 0), ("best", 10)])
def test_chunks_and_threads_change_nothing(name, most_moved):
    whole = counts(nd.response(name, events=FILES[0], compute=1))
    chunked = counts(nd.response(name, events=FILES[0], compute=nd.Compute(threads=3, chunk_size=3001)))
    assert (chunked.sum(), whole.sum()) == pytest.approx((25_000, 25_000), abs=5)
    assert np.abs(chunked - whole).sum() / 2 <= most_moved + 1e-6


@pytest.fixture
def counted(monkeypatch):
    """The sizes of the chunks that are counted. Once it holds ``limit`` of them, the next is interrupted."""

    class Sizes(list):
        limit = np.inf

    sizes, count = Sizes(), simulation.scale_votes

    def counting(true, *rest):
        if len(true) == 5000:  # and not the probes, which are whole files
            if len(sizes) >= sizes.limit:
                raise KeyboardInterrupt
            sizes.append(len(true))
        return count(true, *rest)

    monkeypatch.setattr(simulation, "scale_votes", counting)
    return sizes


def test_an_interrupted_run_resumes(tmp_path, counted):
    compute = nd.Compute(threads=1, checkpoints=tmp_path, chunk_size=5000)
    whole = nd.response("paper_matrix", events=FILES, compute=nd.Compute(chunk_size=5000))
    counted.clear()
    counted.limit = 13
    with pytest.raises(KeyboardInterrupt):
        nd.response("paper_matrix", events=FILES, compute=compute)
    counted.clear()
    resumed = nd.response("paper_matrix", events=FILES, compute=compute)
    # Of 20 chunks, 12 were kept. Each run also reads the first chunk, to recognise the job.
    assert len(counted) == 8 + 1
    np.testing.assert_array_equal(counts(resumed), counts(whole))


def test_checkpoints_of_another_job_are_not_taken(tmp_path):
    compute, events = nd.Compute(checkpoints=tmp_path), nd.read_events(FILES[2])
    jobs = [
        {"estimator": lambda seen: seen.visible_energy, "events": FILES[1:3]},
        {"estimator": lambda seen: seen.visible_energy * (1 + 0.1 * seen.is_muon), "events": FILES[1:3]},
        {"estimator": "calorimetric", "events": FILES[1:3], "seed": 1},
        {"estimator": "calorimetric", "events": FILES[1::2]},
        {"estimator": "calorimetric", "events": events[:5000]},
        {"estimator": "calorimetric", "events": events[5000:]},
    ]
    for job in jobs:
        kept = nd.response_from_estimator(**job, compute=compute)
        np.testing.assert_array_equal(counts(kept), counts(nd.response_from_estimator(**job)))


def test_a_damaged_checkpoint_is_made_again(tmp_path):
    compute = nd.Compute(checkpoints=tmp_path)
    first = nd.response("calorimetric", compute=compute)
    for file in tmp_path.rglob("1.npz"):
        file.write_bytes(file.read_bytes()[:100])
    np.testing.assert_array_equal(counts(nd.response("calorimetric", compute=compute)), counts(first))
    with np.load(file) as mended:
        assert mended.files


def test_pseudo_experiments_resume(tmp_path, monkeypatch):
    dune, compute = nd.load_experiment(), nd.Compute(threads=1, checkpoints=tmp_path)
    whole = nd.pseudo_experiments(dune, 60, compute=compute)
    next(tmp_path.rglob("1.npz")).unlink()
    fitted, fit = [], toys._fit_piece
    monkeypatch.setattr(toys, "_fit_piece", lambda *arguments: fitted.append(1) or fit(*arguments))
    np.testing.assert_array_equal(nd.pseudo_experiments(dune, 60, compute=compute).chi2, whole.chi2)
    assert len(fitted) == 1
