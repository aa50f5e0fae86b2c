"""Selections from tables, against the experiment's own response, closed forms and GLoBES."""

import json
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import globes_bridge
import nuosc_dnn as nd
from nuosc_dnn.events.tables.table_file import TableChunk

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning", "ignore::globes_bridge.AedlWarning")

INTERFACE = """
baseline: standard
responses:
  standard: &standard
    plugin: selection
    file: caf*.parquet
    true_energy: Ev
    flavour: nuPDG
    charged_current: isCC
    generated: abs(vtx_x) < 310 && abs(vtx_y) < 550
    samples:
      "nue*": {select: cvnnue > 0.85 && cvnnumu < 0.5, reco_energy: Ev_reco_nue}
      "numu*": {select: cvnnumu > 0.5 && cvnnue < 0.85, reco_energy: Ev_reco_numu, event_class: LongestTrackContNumu}
"""


def caf_columns(size=60_000, seed=0, scale=1.0):
    """80% of the νe and 90% of the νμ pass the TDR's cuts, and 2% of the neutral currents pass each."""
    random = np.random.default_rng(seed)
    true = np.exp(random.uniform(np.log(0.12), np.log(60), size))
    neutrino, is_charged = random.choice([12, -12, 14, -14], size), random.random(size) < 0.7
    chance, is_electron = random.random(size), abs(neutrino) == 12
    reco = scale * true * np.where(is_charged, random.lognormal(0, 0.12, size), random.uniform(0.05, 0.9, size))
    return {
        "Ev": true,
        "nuPDG": neutrino,
        "isCC": is_charged,
        **{f"vtx_{axis}": random.uniform(100, 320, size) for axis in "xyz"},
        "cvnnue": np.where(chance < np.where(is_charged, 0.8 * is_electron, 0.02), random.uniform(0.86, 1, size), 0.1),
        "cvnnumu": np.where(1 - chance < np.where(is_charged, 0.9 * ~is_electron, 0.02), 0.9, 0.1),
        "Ev_reco_nue": reco,
        "Ev_reco_numu": reco,
        "LongestTrackContNumu": random.integers(2, size=size),
        "noise": random.random(size),
        "wgt_norm": list(np.tile(1 + 0.1 * np.arange(-3, 4), (size, 1))),
        "wgt_idle": list(np.ones((size, 7))),
    }


def write(path, rows=slice(None), **options):
    table = pa.table(caf_columns(**options))
    pq.write_table(table if isinstance(rows, slice) else table.filter(rows(table)), path)
    return path


@pytest.fixture(scope="module")
def caf(tmp_path_factory):
    return write(tmp_path_factory.mktemp("caf") / "caf.parquet")


def selection(file, **options):
    return nd.response("selection", file=file, preset="dune-tdr", **options)


def gain(experiment, response, figure="cp_violation", **options):
    return nd.compare(experiment, {"it": response}, figures=[figure], **options).gains["it"][figure]


def totals(experiment):
    return np.array([rule.signal.sum() + rule.background.sum() for rule in nd.rates(experiment).detectors[0].rules])


@pytest.fixture(scope="module")
def selections():
    """The script behind the results page, which is no part of the installed package."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2])
        return import_module("validation.selections")


@pytest.fixture(scope="module")
def tdr(shared, selections, tmp_path_factory):
    folder, table = shared / "aedl" / "dune-tdr", tmp_path_factory.mktemp("tdr") / "drawn.parquet"
    experiment = nd.load_experiment(folder / "DUNE_GLoBES.glb").with_known_response()
    selections.draw_table(experiment, table, 2_000_000, seed=1)
    return folder, experiment, table


@pytest.mark.parametrize("case", ["None", "80% of the νe, and no νμ among them"])
def test_a_table_drawn_from_the_tdr_gains_what_editing_its_files_does(tdr, selections, case, tmp_path):
    (folder, experiment, table), (factors, cut) = tdr, selections.CASES[case]
    drawn = gain(experiment, selections.selection(experiment, table, cut), has_parts=False)
    by_hand = gain(experiment, selections.with_edited_files(folder, tmp_path / "edited", factors))
    assert drawn.gain_without_class_systematics == pytest.approx(by_hand.gain, abs=min(0.015, 3 * drawn.gain_error))


def test_halving_every_efficiency_halves_the_exposure_and_the_parts_add_up(dune, caf):
    whole = selection(caf)
    samples = {"nue*": {"select": "cvnnue > 0.85 && noise < 0.5"}, "numu*": {"select": "cvnnumu > 0.5 && noise < 0.5"}}
    halved = gain(dune, selection(caf, samples=samples), baseline=whole)
    assert halved.gain == pytest.approx(-0.5, abs=3 * halved.gain_error)
    assert halved.gain_error < 0.03
    assert sum(part.gain for part in halved.parts.values()) == pytest.approx(halved.gain)
    assert abs(halved.parts["energy"].gain) < 3 * halved.parts["energy"].error
    assert halved.parts["efficiency"].gain < -0.5 < 0 < halved.parts["backgrounds"].gain


def test_the_documented_config_takes_one_pass_and_its_report_has_no_detector(nuosc, tmp_path, monkeypatch):
    write(tmp_path / "caf.parquet")
    mine = (
        "  mine: {Plugin: selection, FILE: caf.parquet, Preset: DUNE-TDR, Weight: 1, Samples: {nue*: {Event_Class: 0}}}"
    )
    (tmp_path / "fit.yaml").write_text(INTERFACE + mine)
    reads, read = [], TableChunk.read
    monkeypatch.setattr(TableChunk, "read", lambda chunk: reads.append(chunk) or read(chunk))
    run = nuosc("compare", "fit.yaml", "--figure", "cp_violation", "-o", "out", "--json")
    gains = json.loads(run.out)["gains"]
    assert (len(reads), gains["standard"]["cp_violation"]["gain"]) == (1, 0)
    assert abs(gains["mine"]["cp_violation"]["gain_without_class_systematics"]) < 0.01  # the classes are random
    page = (tmp_path / "out" / "report.html").read_text().lower()
    assert [word for word in ("simulated detector", "idealised", "calorimetr") if word in page] == []


def test_a_process_that_one_table_lacks_is_the_experiments_own_on_both_sides(dune, caf, tmp_path):
    charged = selection(write(tmp_path / "cc.parquet", lambda table: table["isCC"]))
    result = nd.compare(dune, {"cc": charged}, baseline=selection(caf), figures=["cp_violation"], has_parts=False)
    assert result.gains["cc"]["cp_violation"].gain == pytest.approx(0, abs=1e-3)
    assert any("own response stands for nc, ncbar" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": {"nue*": {"selct": "1"}}}, r"samples.nue\*: unknown key 'selct'. Did you mean 'select'"),
        ({"samples": {"other": {"select": "1"}}}, "needs `reco_energy`"),
        ({"samples": {"nue*": {"select": "cvnnu > 1"}}}, r"samples.nue\*.select: no column 'cvnnu'"),
        ({"samples": {"nue*": {"select": "cvnnue > 2"}}}, r"no event passes the cut of the sample nue\*"),
        ({"samples": {"nue*": {"select": "isCC && Ev_reco_nue > 0"}}}, "would count twice"),
        ({"constants": {"noise": 1}}, "noise is a column"),
        ({"systematics": {"a": {"shift": {"Ereco": "2 * Ereco"}}}}, "would change nothing"),
        ({"systematics": {"a": {"weight": "wgt_norm", "sigmas": [-1, 1]}}}, "7 values for 2 σ"),
        ({"systematics": "weights_*"}, "no column of lists"),
    ],
)
def test_mistakes_are_named(dune, caf, options, message):
    with pytest.raises(nd.InputError, match=message):
        dune.with_response(selection(caf, **options))


def test_a_table_that_was_cut_is_noticed_however_tight_the_cut(caf, tmp_path):
    cut = write(tmp_path / "cut.parquet", lambda table: np.maximum(table["cvnnue"], table["cvnnumu"]) > 0.5)
    tight = {"nue*": {"select": "cvnnue > 0.99", "reco_energy": "Ev_reco_nue"}}
    for options in ({"preset": "dune-tdr"}, {"true_energy": "Ev", "flavour": "nuPDG", "samples": tight}):
        with pytest.raises(nd.InputError, match=r"cut\.parquet: the table seems to have been cut.*`columns`"):
            nd.response("selection", file=[caf, cut], **options)
    assert selection(cut, uncut=True).samples == ("nue*", "numu*")


def test_truth_that_is_found_by_a_match_gives_an_efficiency_only_if_all_of_it_is(tmp_path):
    def read(has_match):
        flat = {name: values for name, values in caf_columns(5000).items() if not name.startswith("wgt")}
        lists = {"Ev": flat["Ev"][:, None], "match": ak.unflatten(np.zeros(has_match.sum(), int), has_match * 1)}
        ak.to_parquet(ak.Array(flat | lists), tmp_path / "matched.parquet", extensionarray=False)
        return selection(tmp_path / "matched.parquet", true_energy="Ev[match[0]]")

    assert read(np.ones(5000, bool)).samples
    with pytest.raises(nd.InputError, match="only 90% of the true interactions in Ev are matched"):
        read(np.arange(5000) % 10 > 0)


def test_the_real_cafs_give_an_energy_and_no_efficiency(shared, dune):
    files = shared / "events" / "dune-caf" / "*.root"
    for options in ({}, {"constants": {"nue_cut": 0.999, "numu_cut": 0.999}, "generated": "isCC"}):
        with pytest.raises(nd.InputError, match="cut before it was saved"):
            selection(files, **options)
    energy = nd.response("columns", file=files, preset="dune-tdr")
    assert energy.kernels["nue"].medians(np.array([2.0, 3.0])) == pytest.approx(2.5 * 1.01, rel=0.03)
    assert abs(gain(dune, energy).gain) < 0.15


def varied(response, name, sigma):
    (variation,) = (each for each in response.variations if each.name == name)
    return replace(response, kernels={**response.kernels, **variation.kernels[variation.sigmas.index(sigma)]})


def test_weights_at_several_sigmas_scale_the_events_and_are_stored(dune, caf, tmp_path):
    made = selection(caf, systematics="wgt_*")
    assert [(each.name, each.sigmas) for each in made.variations] == [("wgt_norm", (0, -3, -2, -1, 1, 2, 3))]
    assert "change no selected event: wgt_idle" in made.notes[-1]
    nd.save_response(made, tmp_path / "saved.npz")
    again = nd.load_response(tmp_path / "saved.npz")
    nominal, lower = (totals(dune.with_response(varied(again, "wgt_norm", sigma))) for sigma in (0, -2))
    assert lower / nominal == pytest.approx(0.8, abs=0.002)
    at = {"theta23": 0.84}
    like = dune.with_response(selection(caf)).with_systematic("normalisation", 0.1)
    assert nd.chi2(dune.with_response(made), at).chi2 == pytest.approx(nd.chi2(like, at).chi2, rel=0.01)


@pytest.mark.parametrize("kind", ["shift", "file"])
def test_a_shifted_energy_or_a_second_table_takes_up_data_that_are_shifted_so(dune, caf, tmp_path, kind):
    shifted = write(tmp_path / "shifted.parquet", scale=1.03)
    shift = {name: f"{name} * (1 + 0.03 * sigma)" for name in ("Ev_reco_nue", "Ev_reco_numu")}
    model = dune.with_response(selection(caf, systematics={"scale": {kind: shift if kind == "shift" else shifted}}))
    fit = nd.fit(model.with_data(nature := dune.with_response(selection(shifted))))
    assert fit.best["scale"] == pytest.approx(1, abs=0.2)
    assert fit.chi2 < 0.2 * nd.fit(model.with_known_response().with_data(nature)).chi2  # the rest is noise


def test_globes_loads_an_exported_selection(dune, caf, tmp_path):
    made = selection(caf, samples={"numu*": {"event_class": "LongestTrackContNumu"}}, systematics=["wgt_norm"])
    path, at = nd.write_aedl(experiment := dune.with_response(made), tmp_path), {"delta_cp": 0.4, "theta23": 0.84}
    ours = nd.chi2(experiment, at).chi2
    assert nd.chi2(nd.load_experiment(path), at).chi2 == pytest.approx(ours, rel=0.02)
    try:
        globes_bridge.find_library()
    except globes_bridge.GlobesError:
        pytest.skip("needs libglobes")
    (point,) = globes_bridge.Globes(path).evaluate(asdict(dune.truth), [asdict(dune.truth) | at])["points"]
    assert point["chi2_systematics_on"] == pytest.approx(ours, rel=0.02)


def test_a_scan_chooses_on_one_half_and_reports_on_the_other(nuosc, tmp_path):
    write(tmp_path / "caf.parquet")
    (tmp_path / "fit.yaml").write_text("responses: {mine: {plugin: selection, file: caf.parquet, preset: dune-tdr}}")
    run = nuosc("scan-cut", "fit.yaml", "--vary", "nue_cut=0.93", "--plot", "cut.png", "--json")
    scan = json.loads(run.out)
    assert (scan["points"], scan["best"]) == ([{"nue_cut": 0.85}, {"nue_cut": 0.93}], {"nue_cut": 0.85})
    chosen, reported = (scan[key]["cp_violation"] for key in ("choosing_gains", "gains"))
    assert scan["best_gain"]["cp_violation"] == reported[0] != chosen[0]
    assert (1 + reported[1]["gain"]) / (1 + reported[0]["gain"]) == pytest.approx(0.5, abs=0.08)  # half as many νe
    assert (tmp_path / "cut.png").stat().st_size
    assert "Did you mean 'nue_cut'" in nuosc("scan-cut", "fit.yaml", "--vary", "nuecut=0.9").err


def test_mock_data_come_from_another_table(dune, caf, tmp_path):
    same, higher = (
        nd.mock_data(dune, selection(caf), data, points=1).shift["dm31"][0]
        for data in (caf, write(tmp_path / "higher.parquet", scale=1.02))
    )
    assert same / dune.truth.dm31 == pytest.approx(0, abs=1e-4)
    assert 0.005 < higher / dune.truth.dm31 < 0.025  # the dip moves by 2%, and the flux's peak pulls back
