import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from pyarrow import parquet

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")

SAMPLES = Path(nd.__file__).parent / "data" / "events"
NEUTRAL = (np.arange(3000) % 7 == 0) | (np.arange(3000) < 1000)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A flat tree that begins with neutral currents, and has more among the rest."""
    events, path = (
        nd.read_events(SAMPLES / "nuwro_numu_sample.root")[:3000],
        tmp_path_factory.mktemp("in") / "mixed.root",
    )
    branches = {"Enu_true": events.energy, "PDGnu": events.neutrino, "cc": ~NEUTRAL}
    branches |= {name: events.particles[name] for name in events.particles.fields}
    with uproot.recreate(path) as file:
        file.mktree("FlatTree_VARS", {key: ak.Array(each).type.content for key, each in branches.items()}).extend(
            branches
        )
    return path


def test_rows_line_up_with_the_entries_of_each_file(nuosc, mixed):
    second = SAMPLES / "nuwro_nue_sample.root"
    printed = json.loads(nuosc("reconstruct", mixed, second, "-o", "friend.root", "--json").out)
    with uproot.open("friend.root") as file:
        friend, about = file["nuosc"].arrays(library="np"), json.loads(str(file["nuosc_about"]))
    true = np.concatenate([uproot.open(path)["FlatTree_VARS/Enu_true"].array(library="np") for path in (mixed, second)])
    np.testing.assert_array_equal(friend["true_energy"], true)
    is_left_out = np.r_[NEUTRAL, np.zeros(25_000, bool)]
    assert (printed["rows"], printed["reconstructed"]) == (28_000, 28_000 - NEUTRAL.sum())
    assert {about["statuses"][status] for status in friend["status"][is_left_out]} == {"neutral-current"}
    np.testing.assert_array_equal(np.isnan(friend["reco_energy"]), is_left_out)
    alone = nd.load_model("best")(nd.observe(nd.read_events(mixed)[~NEUTRAL]))
    np.testing.assert_allclose(friend["reco_energy"][:3000][~NEUTRAL], alone.energy, rtol=1e-5)


def test_the_columns_give_the_same_response_back(tmp_path, mixed, assert_alike):
    nd.reconstruct(mixed, tmp_path / "friend.parquet", "paper", compute=nd.Compute(chunk_size=500))
    read = nd.response_from_columns(
        tmp_path / "friend.parquet", "true_energy", "reco_energy", flavour="neutrino", generated="status == 0"
    )
    direct = nd.response("paper_matrix", events=mixed)
    assert_alike(read, direct, atol=1e-4)
    assert f"{NEUTRAL.sum():,} neutral-current" in direct.notes[0]
    about = json.loads(parquet.read_schema(tmp_path / "friend.parquet").metadata[b"nuosc_about"])
    assert about["provenance"]["settings"]["model"] == direct.provenance.settings["model"]
    assert nd.response("best", events=mixed).provenance.settings["model"] != direct.provenance.settings["model"]


def test_atmospheric_directions_point_near_the_true_ones(tmp_path, mixed):
    nd.reconstruct(mixed, tmp_path / "friend.parquet", atmospheric=True)
    friend = parquet.read_table(tmp_path / "friend.parquet")
    cosine = sum(
        np.array(friend[f"reco_direction_{axis}"]) * np.array(friend[f"true_direction_{axis}"]) for axis in "xyz"
    )
    assert np.median(cosine[~NEUTRAL]) > 0.95


def test_nothing_is_overwritten_or_half_written(nuosc, mixed, tmp_path):
    before = mixed.read_bytes()
    assert "one of the event files" in nuosc("reconstruct", mixed, "-o", mixed, "--overwrite").err
    assert mixed.read_bytes() == before
    (tmp_path / "friend.root").write_text("mine")
    assert "exists" in nuosc("reconstruct", mixed, "-o", "friend.root").err
    calls = []

    def failing(seen):
        calls.append(len(seen))
        return seen.visible_energy * (np.nan if len(calls) > 3 else 1)

    with pytest.raises(nd.InputError, match="NaN"):
        nd.reconstruct(mixed, tmp_path / "friend.root", failing, overwrite=True, compute=nd.Compute(1, chunk_size=500))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("friend.root", "mine")]
