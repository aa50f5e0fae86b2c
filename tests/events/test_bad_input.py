import gzip

import awkward as ak
import numpy as np
import pytest

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.selection import selected_chunks


def refusal(path):
    with pytest.raises(InputError) as caught:
        list(selected_chunks(path))
    assert path.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"true,reco\n1,2\n", "not a file of generator events"),
        (b"root\0\0", "truncated"),
        (b"HepMC::Version 2.06\nHepMC::IO_GenEvent-START_EVENT_LISTING\n", "Asciiv3"),
        (b"HepMC::Asciiv3-START_EVENT_LISTING\nHepMC::Asciiv3-END_EVENT_LISTING\n", "no events"),
        (b"1 1 777 0 0.5 0 0 0 1 0 0 0.4 0 34 5.0\n", "ID 777"),
    ],
)
def test_not_events(content, cause, tmp_path):
    (tmp_path / "input").write_bytes(content)
    assert cause in refusal(tmp_path / "input")


def test_no_file(tmp_path):
    assert "no such file" in refusal(tmp_path / "a.root")
    assert "no file matches" in refusal(tmp_path / "*.root")
    assert "folder" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["flat", "rntuple", "hepmc", "final_events"])
@pytest.mark.parametrize("kept", [0.31, 0.9])
def test_truncated(name, kept, sample, write, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample[:50])
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    assert "truncated" in refusal(path)


def test_truncated_gzip(sample, write, tmp_path):
    path = write.hepmc(tmp_path / "events", sample)
    path.write_bytes(gzip.compress(path.read_bytes())[:-2000])
    assert "truncated" in refusal(path)


def test_damaged_basket(sample, write, tmp_path):
    path = write.flat(tmp_path / "a.root", sample)
    content = bytearray(path.read_bytes())
    content[-len(content) // 2 :: 50] = bytes(len(content[-len(content) // 2 :: 50]))
    path.write_bytes(content)
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("name", ["hepmc", "final_events"])
def test_bad_line_is_named(name, sample, write, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample[:30])
    lines = path.read_text().splitlines()
    lines[-3] = lines[-3].replace(".", "x")
    path.write_text("\n".join(lines))
    assert f"line {len(lines) - 2}:" in refusal(path)


def test_nan_is_located(sample, write, tmp_path):
    spoilt = np.where(np.arange(len(sample)) == 17, np.nan, 1.0)
    for branch, values in {"Enu_true": sample.energy, "Weight": sample.weight, "py": sample.particles.py}.items():
        message = refusal(write.flat(tmp_path / "a.root", sample, **{branch: values * spoilt}))
        assert "entry 17" in message
        assert "NaN" in message


def test_mev_that_cannot_be_proved(sample, write, tmp_path):
    assert "MeV" in refusal(write.flat(tmp_path / "a.root", sample, Enu_true=sample.energy * 1000))
    assert "MeV" in refusal(write.flat(tmp_path / "b.root", sample, unit=1000, Enu_true=sample.energy))
    assert "MeV" in refusal(write.flat(tmp_path / "c.root", sample, unit=1000, E=None))


def test_nothing_to_select(sample, write, tmp_path):
    none = np.zeros(len(sample), bool)
    assert "neutral-current" in refusal(write.flat(tmp_path / "a.root", sample, cc=none))
    assert "electron scattering" in refusal(write.gst(tmp_path / "b.root", sample, cc=none, neu=none + 11))
    assert "no particles" in refusal(write.flat(tmp_path / "c.root", sample, pdg=None))
    assert "trees: caf" in refusal(write.tree(tmp_path / "d.root", "caf", {"Ev": sample.energy}))


def test_branches_that_disagree(sample, write, tmp_path):
    path = write.flat(tmp_path / "a.root", sample, px=ak.to_packed(sample.particles.px[:, 1:]))
    assert "differ in length" in refusal(path)
