import json
import re
from dataclasses import replace

import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.workflows.paper import networks, run
from nuosc_dnn.workflows.paper.figures import FIGURES
from nuosc_dnn.workflows.paper.inputs import GAUSSIAN

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")


@pytest.fixture
def only(monkeypatch):
    """Limit a run to some figures."""
    return lambda *names: monkeypatch.setattr(run, "FIGURES", [each for each in FIGURES if each.name.startswith(names)])


def interrupt(*_):
    raise KeyboardInterrupt


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.is_file()}


def test_a_quick_run_resumes_after_an_interruption_and_makes_every_figure(nuosc, monkeypatch, tmp_path):
    folder = tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(run, "FIGURES", [*FIGURES[:2], replace(FIGURES[2], draw=interrupt)])
        with pytest.raises(KeyboardInterrupt):
            nd.paper(folder, quick=True)
    before = stamps(folder)
    assert set(before) == {*FIGURES[0].files, *FIGURES[1].files}

    done = nuosc("paper", "--quick", "-o", folder, "--json")
    assert done.status == 0
    assert done.err.count("done earlier") == 2
    assert before.items() <= stamps(folder).items()
    summary, page = json.loads(done.out), (folder / "index.html").read_text(encoding="utf-8")
    assert [name for name, each in summary["figures"].items() if not each["files"]] == ["fig7_other_generator"]
    assert {path.stem for path in folder.glob("*.pdf")} == summary["figures"].keys() - {"fig7_other_generator"}
    assert page.count('src="data:image/png') == len(FIGURES) - 1
    assert not re.search(r'(src|href)="(?!data:)|\bnan\b(?![^<]*">)', page)
    assert "built-in DUNE-like experiment stands in" in page

    def numbers(name):
        return json.loads((folder / f"{name}.json").read_bytes())

    peak = numbers("fig3a_beam")["bins"].index(2)
    widths = {name: each["resolution"][peak] for name, each in numbers("fig3a_beam")["evaluations"].items()}
    assert widths["Network, neutron energy"] < widths["Network, no neutrons"] < 0.8 * widths["Calorimetry, no neutrons"]
    assert 0.03 < numbers("fig5b_sensitivity")["panels"][0]["gains"][GAUSSIAN]["gain_over_calorimetric"] < 0.2


def test_trained_networks_meet_no_training_event_and_are_trained_once(write, beam, only, monkeypatch, tmp_path):
    own, other, folder = write("<b>.root", beam[:2500]), write("genie.root", beam[2500:3500]), tmp_path / "out"
    only("fig7")
    nd.paper(folder, [own, other], epochs=1)
    card = nd.load_model(folder / "paper-beam-none.safetensors").card
    evaluations = json.loads((folder / "fig7_other_generator.json").read_bytes())["evaluations"]
    tested = sum(evaluations["Network on its own generator, no neutrons"]["events"])
    assert card.training_events + card.validation_events + tested == 2500
    assert list(card.provenance.inputs) == ["<b>.root"]
    assert sum(evaluations["Network on GENIE, no neutrons"]["events"]) == 1000
    assert "<b>" not in (folder / "index.html").read_text(encoding="utf-8")

    # Without the second generator it is another run: it keeps the networks, and leaves no stale figure.
    monkeypatch.setattr(networks, "train", interrupt)
    with pytest.raises(nd.InputError, match="--overwrite"):
        nd.paper(folder, own, epochs=1)
    nd.paper(folder, own, epochs=1, overwrite=True)
    assert not list(folder.glob("fig7*"))


def test_neutrinos_stand_in_for_antineutrinos_and_the_page_says_so(write, numu, only, tmp_path):
    only("fig5a")
    nd.paper(tmp_path / "out", write("numu.root", numu), quick=True)
    assert "other sign stands in for nuebar and numubar" in (tmp_path / "out" / "index.html").read_text("utf-8")


def test_a_figure_that_the_user_has_edited_is_not_replaced(nuosc, only, tmp_path):
    only("fig2")
    assert nuosc("paper", "--quick", "-o", "out").status == 0
    (tmp_path / "out" / "fig2_loss.pdf").write_text("mine")
    refused = nuosc("paper", "--quick", "-o", "out")
    assert (refused.status, (tmp_path / "out" / "fig2_loss.pdf").read_text()) == (2, "mine")
    assert "fig2_loss.pdf exists" in refused.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--events", "absent.root"], "no such file"),
        (["--events", "few.root"], "at least 500"),
        (["--events", "nc.root"], "neutral-current"),
        (["--tdr", "absent.glb"], "absent.glb"),
        (["--quick", "--epochs", "3"], "trains nothing"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(nuosc, write, numu, tmp_path, arguments, cause):
    write("few.root", numu[:300])
    write("nc.root", numu[:300], cc=np.zeros(300, bool))
    refused = nuosc("paper", "-o", "out", *arguments)
    assert refused.status == 2
    assert cause in refused.err
    assert not (tmp_path / "out").exists()
