import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.workflows.paper.roles import survey
from nuosc_dnn.workflows.paper.samples import Samples


def roles(paths, other=None, **stated):
    return {file.name: file.role for file in Samples.sorted(paths, other, True, **stated).files}


def test_only_the_user_gives_a_whole_file_to_training_or_to_tests(write, numu, beam):
    train, test = write("nuwro_test.root", beam[:700]), write("nuwro_fhc.root", beam[700:1400])
    expected = {
        train: "training",
        test: "test",
        write("nuwro_train.root", numu[10_000:10_700]): "split",
        write("nuwro_wide.root", numu[11_000:11_700]): "split",
        write("GENIE_fhc.root", beam[1400:3000]): "other generator",
        write("nuwro_nc.root", numu[12_000:12_100], cc=np.zeros(100, bool)): "unused",
    }
    assert roles(list(expected), train=train, test=test) == {path.name: role for path, role in expected.items()}


def test_the_start_of_a_training_file_under_another_name_tests_nothing(write, numu):
    train, test = write("train.root", numu[:3000]), write("test.root", numu[:1000])
    assert roles([train, test]) == {"train.root": "split", "test.root": "unused"}
    with pytest.raises(nd.InputError, match=r"no events are left to test on.*same event as train\.root"):
        roles(None, train=train, test=test)
    with pytest.raises(nd.InputError, match="given as --train and as --test"):
        roles(None, train=train, test=train)


def test_a_file_named_as_other_generator_never_trains(write, beam):
    own, other = write("a.root", beam[:2000]), write("b.root", beam[2000:3000])
    assert roles([own, other], other) == {"a.root": "split", "b.root": "other generator"}


def test_a_lone_file_divides_into_two_sides_with_nothing_in_common(write, numu):
    samples = Samples.sorted(write("all.root", numu[:5000]), None, trains=True)
    training, test = (nd.read_events(side).key for side in (samples.training(), samples.test()))
    assert len(np.union1d(training, test)) == len(training) + len(test) == 5000
    assert len(test) == pytest.approx(2000, abs=120)
    assert np.array_equal(np.concatenate([part.read().key for part in samples.test().parts(999)]), test)


def test_the_real_files(shared):
    found = roles(shared / "events" / "*_fhc*.root")
    assert found == {
        "genie_numu_fhc.root": "other generator",
        "nuwro_numu_fhc_a.root": "split",
        "nuwro_numu_fhc_b.root": "split",
    }


@pytest.mark.parametrize(
    ("file", "generator"),
    [
        ("neut_nuhepmc_v0.1.hepmc", "NEUT"),
        ("nuwro_nuhepmc_v1.0.hepmc3", "NuWro"),
        ("nuwro21_native_600.root", "NuWro"),
        ("genie34_gst_1000.root", "GENIE"),
        ("genie34_rootracker_1000.root", "GENIE"),
        ("gibuu2025_FinalEvents.dat", "GiBUU"),
        ("gibuu_roottuple_o16.root", "GiBUU"),
        ("nuwro21_rootracker_600.root", "Achilles"),
    ],
)
def test_a_name_tells_the_generator_only_where_the_contents_do_not(shared, tmp_path, file, generator):
    (tmp_path / "achilles_events").symlink_to(shared / "events" / "formats" / file)
    assert survey(nd.open_events(tmp_path / "achilles_events").files[0]).generator == generator
