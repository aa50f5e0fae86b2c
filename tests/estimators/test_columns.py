import gzip

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")

ROLES = {"true_energy": "E_true", "reco_energy": "E_reco", "weight": "w", "flavour": "pdg", "event_class": "sample"}


def as_text(table):
    rows = [list(table), *zip(*table.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def write_tree(path, branches, name="caf"):
    with uproot.recreate(path) as file:
        file.mktree("meta", {"pot": float})
        file.mktree(name, {key: ak.Array(value).type.content for key, value in branches.items()}).extend(branches)


def write_rntuple(path, table):
    with uproot.recreate(path) as file:
        file.mkrntuple("caf", {key: ak.Array(value.tolist()) for key, value in table.items()})


def expected(table, rows=slice(None)):
    true, reco, weight, pdg, sample = (values[rows] for values in table.values())
    return nd.response_from_energies(true, reco, neutrino=pdg, weight=weight, classes=sample)


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "events.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return nd.response("columns", file=tmp_path / "events.csv", **ROLES | options)

    return from_text


@pytest.mark.parametrize(
    "write",
    [
        lambda path, table: write_tree(path, {key: ak.Array(value.tolist()) for key, value in table.items()}),
        write_rntuple,
        lambda path, table: parquet.write_table(pa.table(table), path, row_group_size=400),
        lambda path, table: path.write_text(as_text(table)),
    ],
    ids=["TTree", "RNTuple", "Parquet", "CSV"],
)
def test_formats_are_known_by_content_and_agree_in_any_chunks(tmp_path, table, write, assert_alike):
    write(tmp_path / "nameless", table)
    for compute in (None, nd.Compute(threads=2, chunk_size=130)):
        assert_alike(nd.response("columns", file=tmp_path / "nameless", compute=compute, **ROLES), expected(table))


def headed(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "titles": lambda text: "Run 12, 2024\n\nmade by,me\n" + text,
    "empty rows and comments": lambda text: text.replace("other\n", "other\n,,,,\n\n# next\n"),
    "capitals and units": headed(lambda _: "E TRUE [GeV], e_reco (GeV), W, PDG, Sample"),
    "a row of units": headed(lambda header: f"{header}\nGeV,GeV,,,"),
    "a comment that looks like a header": headed(lambda header: f"{header}\n# E_reco,E_true,w,pdg,sample"),
    "ROOT's descriptor": headed(lambda _: "E_true/D:E_reco:w:pdg/I:sample/C"),
    "all quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "aligned, as by savetxt": lambda text: "# " + text.replace("qe like", '"qe like"').replace(",", "   "),
    "joined files": lambda text: text.replace("other\n", "other\nE_true,E_reco,w,pdg,sample\n", 2),
    "names for flavours": lambda text: text.replace(",-14,", ",anti-νμ,").replace(",12,", ",NuE,"),
    "codes as floats": lambda text: text.replace(",14,", ",14.0,"),
    "line breaks in a cell": lambda text: headed(lambda h: h + ",note")(
        text.replace("other\n", "other,a\n").replace("like\n", 'like,"a\nb"\n')
    ),
    "compressed": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(read, table, way, assert_alike):
    assert_alike(read(SAVED[way](as_text(table)), compute=nd.Compute(1, chunk_size=500)), expected(table))


def test_a_known_resolution_and_bias_come_back(tmp_path):
    random = np.random.default_rng(2)
    true = random.uniform(500, 5000, 100_000)
    np.savetxt(tmp_path / "bare.txt", np.c_[true, true * random.normal(0.9, 0.08, true.size)], "%.2f")
    response = nd.response_from_columns(tmp_path / "bare.txt", "column1", "column2", unit="MeV")
    matrix = response.matrix("nuebar", [1.97, 2.03], np.linspace(0, 4, 401))
    assert matrix.bias == pytest.approx(-0.1, abs=0.006)
    assert matrix.resolution == pytest.approx(0.08, abs=0.005)


def test_neutral_currents_taus_and_rejected_rows_are_left_out_and_counted(read, table, assert_alike):
    row = np.arange(len(table["w"]))
    spoilt = table | {"isCC": row >= 100, "pdg": np.where(row // 50 == 2, 16, table["pdg"])}
    spoilt["E_reco"] = np.where(row // 10 == 15, np.nan, np.where(row < 100, -999, table["E_reco"]))
    response = read(as_text(spoilt), generated="E_reco >= 0 || !isCC")
    assert_alike(response, expected(table, slice(160, None)))
    assert "160 of 1,500 events: 100 neutral-current, 50 neither νe nor νμ, 10 that `generated`" in response.notes[0]


def test_flat_cafs_hold_lists(tmp_path, table, assert_alike):
    counts = np.resize([2, 0, 1], len(table["w"]))
    names = {"E_true": "rec.mc.nu.E", "E_reco": "rec.slc.E", "pdg": "rec.mc.nu.pdg"}
    write_tree(tmp_path / "caf.root", {name: ak.unflatten(table[key], counts) for key, name in names.items()})

    def read(index, **options):
        true, reco, pdg = (name + index for name in names.values())
        return nd.response_from_columns(tmp_path / "caf.root", true, f"1 * {reco}", flavour=pdg, **options)

    def of_rows(rows):
        return nd.response_from_energies(table["E_true"][rows], table["E_reco"][rows], neutrino=table["pdg"][rows])

    assert_alike(read("[:]"), of_rows(slice(None)))
    assert_alike(read("[0]", select="rec.mc.nu.E[0] > 0"), of_rows((counts.cumsum() - counts)[counts > 0]))
    with pytest.raises(nd.InputError, match=r"lists of up to 2 entries. Write rec.mc.nu.pdg\[0\]"):
        read("")
    with pytest.raises(nd.InputError, match=r"entry 1: rec.mc.nu.pdg\[0\] is NaN or missing"):
        read("[0]")


def with_line(line):
    """As line 8, below a title and an empty row."""
    return lambda text: "\n".join(["title", *text.split("\n")[:5], "", line, *text.split("\n")[5:]])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (with_line("1.5,nan,1,14,other"), {}, "line 8: E_reco is NaN or missing"),
        (with_line("1.5,-999,1,14,other"), {}, "line 8: E_reco is -999.*`select`"),
        (with_line("#DIV/0!,1,1,14,other"), {}, "line 8: E_true is '#DIV/0!'"),
        (with_line("1.5,1.5,1,13,other"), {}, "line 8: pdg is 13"),
        (with_line("1.5,1.5,1,14,"), {}, "line 8: .*needs a class"),
        (with_line("1,5,1,5,1,14,other"), {}, "line 8 has 7 cells, and the table 5"),
        (with_line('1.5,1.5,1,14,"other'), {}, "line 8: a quotation mark"),
        (lambda text: text[:-14], {}, "line 1501 has"),
        (
            lambda _: "E_true;E_reco;w;pdg;sample\n" + "1.234;850;1;14;a\n" * 50,
            {},
            "may or may not be in the thousands",
        ),
        (str, {"true_energy": "E_ture"}, "no column 'E_ture'. Did you mean 'E_true'"),
        (str, {"true_energy": "1000 * E_true", "reco_energy": "1000 * E_reco"}, "unlike any beam's.*MeV"),
        (str, {"unit": "MeV"}, "unlike any beam's"),
        (str, {"reco_energy": "1000 * E_reco"}, "over 30 times the true"),
        (str, {"select": "E_true > 100"}, "selection is empty"),
        (str, {"select": "open('x')"}, "cannot stand in a formula"),
        (str, {"event_class": "w"}, "more than 32 values"),
        (lambda _: b"PAR1" + bytes(100), {}, "truncated or damaged"),
    ],
)
def test_bad_tables_are_refused_with_place_and_cause(read, table, change, options, message):
    with pytest.raises(nd.InputError, match=f"events.csv: .*{message}"):
        read(change(as_text(table)), **options)


def test_a_column_called_weight_counts_unless_told_otherwise(table, assert_alike, tmp_path):
    (tmp_path / "a.csv").write_text(as_text(table).replace(",w,", ",Weight,", 1))
    (tmp_path / "b.csv").write_text(as_text(table))
    roles = {role: name for role, name in ROLES.items() if role != "weight"}
    assert_alike(nd.response("columns", file=tmp_path / "a.csv", **roles), expected(table))
    unweighted = expected(table | {"w": np.ones_like(table["w"])})
    assert_alike(nd.response("columns", file=tmp_path / "a.csv", weight=1, **roles), unweighted)
    with pytest.raises(nd.InputError, match=r"b\.csv: no column of weights"):
        nd.response("columns", file=tmp_path / "*.csv", **roles)
