"""A real cluster of two worker processes, on this machine's loopback interface."""

import json
import os

import numpy as np
import pytest

import nuosc_dnn as nd

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None, "memory_limit": 0}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def killing(client, tmp_path):
    """Ends one worker's process without warning, as it starts its third piece. Gives a file that says it happened."""
    mark = tmp_path / "killed"

    class Killer(distributed.WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing" and str(key).startswith("_apply")
            if self.started >= 3:
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    client.wait_for_workers(2, timeout=60)
    client.register_plugin(Killer(), name=tmp_path.name)
    return mark


def test_files_survive_the_death_of_a_worker(client, killing):
    remote = nd.response("best", compute=nd.Compute(client=client, chunk_size=10_000))
    assert killing.exists()
    for species, kernel in nd.response("best", compute=nd.Compute(chunk_size=10_000)).kernels.items():
        np.testing.assert_array_equal(remote.kernels[species].weights, kernel.weights)


def test_pseudo_experiments_survive_the_death_of_a_worker(client, killing):
    dune = nd.load_experiment()
    remote = nd.pseudo_experiments(dune, 150, compute=client)
    assert killing.exists()
    np.testing.assert_allclose(remote.chi2, nd.pseudo_experiments(dune, 150).chi2, rtol=1e-9)


def test_the_command_line_takes_a_scheduler_for_scans(client, nuosc):
    def chi2(*options):
        return json.loads(nuosc("sensitivity", "cp-violation", "--json", *options).out)["chi2"]

    with distributed.get_task_stream(client) as tasks:
        remote = chi2("--scheduler", client.scheduler.address)
    assert len(tasks.data) > 2
    assert remote == pytest.approx(chi2(), abs=1e-9)


def test_tables_and_their_faults_travel(client, tmp_path):
    nd.reconstruct(None, tmp_path / "friend.parquet", "calorimetric", compute=client)
    arguments = tmp_path / "friend.parquet", "true_energy", "reco_energy"
    remote, local = (
        nd.response_from_columns(*arguments, weight="weight", compute=compute).kernels["numu"].weights
        for compute in (nd.Compute(client=client, chunk_size=30_000), None)
    )
    np.testing.assert_array_equal(remote, local)
    with pytest.raises(nd.InputError, match="entry 0: status is 0"):
        nd.response_from_columns(*arguments, flavour="status", compute=client)
