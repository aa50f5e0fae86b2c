import pickle

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet

import nuosc_dnn as nd
from nuosc_dnn.events.tables.table_file import open_tables

NAN = np.nan
# Four spills. The second reconstructed nothing, and the first interaction of the third has no true match.
ENERGY = [[1.0, 2.0], [3.0], [4.0, 5.0, 6.0], []]
CALO = [[1.9, 0.9], [], [0.1, 5.9], [0.2]]
TRUTH = [[[1], [0, 1]], [], [[], [2]], [[-1]]]


def write_tree(path, branches):
    with uproot.recreate(path) as file:
        arrays = {name: ak.Array(values) for name, values in branches.items()}
        types = {name: array.type.content for name, array in arrays.items()}
        file.mktree("cafTree", types, counter_name=lambda name: f"{name}_count").extend(arrays)


def write_flat_caf(path):
    branches = {"rec.mc.nu.E": ENERGY, "rec.mc.nu..length": ak.num(ENERGY), "rec.ixn.calo": CALO}
    branches |= {"rec.ixn..length": ak.num(CALO), "rec.ixn.truth..length": ak.num(TRUTH, axis=2)}
    write_tree(path, branches | {"rec.ixn.truth": ak.flatten(TRUTH, axis=2)})


def records():
    interactions = ak.zip({"calo": CALO, "truth": TRUTH}, depth_limit=2)
    return ak.zip({"mc": ak.zip({"nu": ak.zip({"E": ENERGY})}, depth_limit=1), "ixn": interactions}, depth_limit=1)


def write_rntuple(path):
    with uproot.recreate(path) as file:
        file.mkrntuple("cafTree", {"rec": records()})


def write_parquet(path):
    ak.to_parquet(ak.Array({"rec": records()}), path)


def values(path, text, size=3):
    (table,) = open_tables(path, {"role": text})
    found = []
    for chunk in table.chunks(size):
        with pickle.loads(pickle.dumps(chunk)).read() as rows:
            found.extend(rows.numbers("role"))
    return found


@pytest.mark.parametrize("write", [write_flat_caf, write_rntuple, write_parquet])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rec.mc.nu.E[1]", [2, NAN, 5, NAN]),
        ("rec.mc.nu.E[rec.ixn.truth[0][0]]", [2, NAN, NAN, NAN]),
        ("rec.mc.nu[rec.ixn[1].truth[0]].E", [1, NAN, 6, NAN]),
        ("rec.mc.nu.E[rec.ixn.truth[:][0]] - rec.ixn.calo[:]", [0.1, 0.1, NAN, 0.1, NAN]),
        ("rec.mc.nu.E[len(rec.mc.nu.E) - 1]", [2, 3, 6, NAN]),
        ("len(rec.ixn.truth[:])", [1, 2, 0, 1, 1]),
        ("rec/mc/mc.nu/mc.nu.E[0]/2", [0.5, 1.5, 2, NAN]),
    ],
)
def test_indices_find_the_truth_of_an_interaction(tmp_path, write, text, expected):
    write(tmp_path / "caf")
    assert values(tmp_path / "caf", text) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rec.ixn.truth[0]", r"lists of lists of up to 2 entries. Write rec.ixn.truth\[0\]\[0\]"),
        ("rec.mc.nu.E[0][0]", "leave out the last index"),
        pytest.param("rec.mc.nu.E" + "[" * 199 + "-" * 500, "is not a formula", id="deep"),
        ("rec.mc.nu.E[-1]", "negative index"),
        ("rec.mc.nu.E[rec.ixn.calo[0]]", "entry 0: an index of rec.mc.nu.E is a fraction"),
        ("rec.mc.nu.E[:] + rec.ixn.calo[:]", "differ in length"),
        ("rec/mc/mc.nu/mc.nu.En[0]", "no column 'rec/mc/mc.nu/mc.nu.En'. Did you mean 'rec.mc.nu.E'"),
    ],
)
def test_indices_that_mean_nothing_are_refused(tmp_path, text, message):
    write_flat_caf(tmp_path / "caf.root")
    with pytest.raises(nd.InputError, match=f"caf.root: .*{message}"):
        values(tmp_path / "caf.root", text)


@pytest.mark.parametrize("name", ["rec/mc/mc.nu/mc.nu.E", "rec.mc.nu.E", "mc.nu.E", "`rec/mc/mc.nu/mc.nu.E`"])
def test_a_structured_branch_goes_by_its_path_and_by_its_dotted_name(tmp_path, name):
    write_tree(tmp_path / "caf.root", {"rec/mc/mc.nu/mc.nu.E": ENERGY, "rec/hdr/hdr.pot": [2.0] * 4})
    assert values(tmp_path / "caf.root", f"{name}[0]") == pytest.approx([1, 3, 4, NAN], nan_ok=True)
    assert values(tmp_path / "caf.root", f"8/rec/hdr/hdr.pot/{name}[0]")[:3] == pytest.approx([4, 4 / 3, 1])


def test_a_slash_between_two_columns_divides(tmp_path):
    parquet.write_table(pa.table({"E": [6.0], "E.true": [3.0], "E.E": [100.0]}), tmp_path / "table")
    assert values(tmp_path / "table", "E/E.true") == [2]
    assert values(tmp_path / "table", "E/E") == [1]


def test_a_misspelt_column_is_named_in_a_file_of_two_trees(tmp_path):
    with uproot.recreate(tmp_path / "caf.root") as file:
        file.mktree("meta", {"pot": float, "run": int, "subrun": int})
        file.mktree("caf", {"Ev": float, "Ev_reco_nue": float})
    with pytest.raises(nd.InputError, match=r"reco: no column 'Ev_reco'\. Did you mean 'Ev_reco_nue'"):
        open_tables(tmp_path / "caf.root", {"true": "Ev", "reco": "Ev_reco"})


def test_labels_that_look_alike_are_one_class(tmp_path):
    spellings = ["qe like", "qe\N{NO-BREAK SPACE}like", "qe  like\N{ZERO WIDTH SPACE}", "other\N{NO-BREAK SPACE}"]
    (tmp_path / "a.csv").write_text("E,w,kind\n" + "".join(f"1,1,{each}\n" for each in spellings), encoding="utf-8")
    with (tmp_path / "a.csv").open("a", encoding="cp1252") as file:
        file.write("1,1,qe\N{NO-BREAK SPACE}like\0\n")
    (table,) = open_tables(tmp_path / "a.csv", {"class": "kind"})
    with next(table.chunks(10)).read() as rows:
        names, positions = rows.labels("class")
    assert [names[each] for each in positions] == ["qe like"] * 3 + ["other", "qe like"]


def test_dunes_own_cafs(shared):
    path = shared / "events" / "dune-caf" / "numu_x_nue.root"
    tree = uproot.open(path)["caf"]
    assert open_tables(path, {})[0].list_length("wgt_MaCCQE") == 7
    assert values(path, "wgt_MaCCQE[4]") == tree["wgt_MaCCQE"].array()[:, 4].tolist()
    assert values(path, "len(wgt_MaCCQE)") == tree["MaCCQE_nshifts"].array().tolist()
    assert values(path, "Ev_reco_nue/Ev") == (tree["Ev_reco_nue"].array() / tree["Ev"].array()).tolist()
