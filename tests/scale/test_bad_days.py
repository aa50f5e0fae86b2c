import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.core import parallel
from nuosc_dnn.core.output import output_folder, refuse_existing, scratch_folder, staged_directory
from nuosc_dnn.core.yaml_file import read_yaml

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, signals and resource limits")


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("place", ["/proc/nuosc/result.json", "x" * 300, "/dev/null"])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(place):
    with pytest.raises(nd.InputError, match=place[:9]):
        refuse_existing([Path(place)], overwrite=True)


def test_export_tries_its_folder_before_it_builds_a_response(nuosc):
    run = nuosc("export", "--response", "calorimetric", "--events", "absent.root", "-o", "/proc/exported")
    assert (run.status, "cannot write into /proc/exported" in run.err) == (2, True)


def test_checkpoints_that_cannot_be_written_are_refused_before_the_work():
    with pytest.raises(nd.InputError, match="cannot write into /proc/kept"):
        nd.Compute(checkpoints="/proc/kept")


def test_a_full_disk_names_the_file_and_leaves_nothing(tmp_path):
    code = """
import resource
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.plots.style import save
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    with staged_file("plot.pdf") as scratch:
        save(lambda figure: figure.add_subplot().plot([i * i % 997 for i in range(9999)]), scratch)
except OSError as error:
    print(error.filename, error.strerror)
"""
    assert python(code, tmp_path).stdout == "plot.pdf File too large\n"
    assert not list(tmp_path.iterdir())


def test_runs_that_overlap_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with output_folder(None, "out") as first, output_folder(None, "out") as second:
        (second / "result").touch()
        assert (first.name, second.name) == ("out", "out-2")
    assert [str(path) for path in Path().rglob("*")] == ["out-2", "out-2/result"]


def test_the_scratch_of_a_killed_run_is_cleared_and_that_of_a_live_one_is_not(tmp_path, monkeypatch):
    code = """
import os
from nuosc_dnn.core.output import output_folder, staged_file
with output_folder(None, "out"), staged_file("result") as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""
    monkeypatch.chdir(tmp_path)
    with scratch_folder(tmp_path) as live:
        python(code, tmp_path)
        assert len(list(tmp_path.rglob("result"))) == 1
        with scratch_folder(tmp_path), output_folder(None, "out") as folder:
            assert folder.name == "out"
        assert live.is_dir()
    assert not list(tmp_path.iterdir())


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "c").write_text("a file, where a folder is needed")
    with pytest.raises(FileExistsError), staged_directory(tmp_path, overwrite=True) as scratch:
        (scratch / "c").mkdir()
        for name in ("a", "b", "c/d"):
            (scratch / name).write_text("new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]
    assert (tmp_path / "a").read_text() == "old"


def test_checkpoints_do_not_outlive_the_code(tmp_path, monkeypatch):
    def result(value):
        compute = nd.Compute(1, checkpoints=tmp_path)
        return [arrays[0] for arrays in compute.map(lambda _: [np.array(value)], [0], "Job", lambda: "the same job")]

    assert (result(1), result(2)) == ([1], [1])
    monkeypatch.setattr(parallel, "code_digest", lambda: "another")
    assert result(3) == [3]


def test_the_digest_follows_the_source(tmp_path):
    (tmp_path / "nuosc_responses").mkdir()
    digests = set()
    for text in ("WIDTH = 1", "WIDTH = 2"):
        (tmp_path / "nuosc_responses" / "__init__.py").write_text(text)
        digests.add(python("from nuosc_dnn.core.provenance import code_digest; print(code_digest())", tmp_path).stdout)
    assert len(digests) == 2


def nested(first, pattern):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {pattern.replace('#', str(n))}\n" for n in range(40))


@pytest.mark.parametrize("text", [nested("[x]", "[*a#, *a#]"), nested("{x: 1}", "{<<: [*a#, *a#]}"), "a: &a [*a]"])
def test_aliases_that_stand_for_too_much_are_refused(tmp_path, text):
    (tmp_path / "fit.yaml").write_text(text)
    with pytest.raises(nd.InputError, match="aliases written out"):
        read_yaml(tmp_path / "fit.yaml")


def test_ordinary_aliases_work(tmp_path):
    (tmp_path / "fit.yaml").write_text("a: &a {file: caf.root, cut: 1e-3}\nb: {<<: *a, cut: 2}")
    assert read_yaml(tmp_path / "fit.yaml")["b"] == {"file": "caf.root", "cut": 2}
