import runpy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nuosc_dnn
from globes_bridge import AedlError, ChiFunction, Definition, Smearing, Term, read, read_smearing, write, write_smearing

pytestmark = pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
NAMES = st.text(max_size=12) | st.sampled_from(['a"\n$target_mass = 1', "*/ x /*", "standard", "../up", "nue", "a\rb"])


@pytest.fixture(scope="module")
def detector(definitions):
    return read(definitions / "near_far.glb").detectors[0]


@given(names=st.lists(NAMES, min_size=6, max_size=6), seed=st.integers(0, 2**32), rules=st.sampled_from([1, 3, 70]))
def test_what_is_written_reads_back_whatever_its_names(detector, all_rates, names, seed, rules):
    random, base = np.random.default_rng(seed), detector.channels[0]
    flux, cross_section = replace(base.flux, name=names[0]), replace(base.cross_section, name=names[1])

    def term():
        matrix = random.uniform(-1, 2, (5, 8)) * (random.random((5, 8)) < 0.4)
        channel = replace(
            base,
            name=names[2],
            flux=flux,
            cross_section=cross_section,
            smearing=Smearing(names[3], matrix),
            final=int(random.integers(3)),
            pre_efficiency=random.random(8) if random.random() < 0.5 else np.ones(8),
            post_background=random.random(5) * random.integers(2),
        )
        return Term(random.random(), channel)

    made = [
        replace(detector.rules[0], name=names[4], signal=(term(),), background=(term(),) * (n % 2))
        for n in range(rules)
    ]
    definition = Definition((replace(detector, channels=(), rules=tuple(made)),))
    with TemporaryDirectory() as folder:
        again = read(write(definition, folder, header=names[5], name=names[5]))
    np.testing.assert_allclose(all_rates(again), all_rates(definition), rtol=1e-8, atol=1e-6)
    assert all(len(each.channels) <= 64 and len(each.rules) <= 64 for each in again.detectors)


def test_a_function_name_cannot_break_out_of_its_quotes(detector, tmp_path):
    rule = replace(detector.rules[0], chi_off=ChiFunction('x" @data_flag = "1'))
    with pytest.raises(AedlError, match="no way to write"):
        write(Definition((replace(detector, rules=(rule,)),)), tmp_path)
    assert not list(tmp_path.iterdir())


def test_what_globes_would_drop_is_refused(detector, tmp_path):
    rule = replace(detector.rules[0], signal=(Term(-1.0, detector.channels[0]),))
    with pytest.raises(AedlError, match="coefficients of rule 'nue'"):
        write(Definition((replace(detector, rules=(rule,)),)), tmp_path)


def test_smearing_files_read_back_and_overwrite_nothing(detector, tmp_path):
    smearing = detector.channels[2].smearing
    path = write_smearing([smearing], tmp_path / "matrix.inc", "two\nlines")
    np.testing.assert_allclose(
        read_smearing(path, detector.bin_edges, detector.sampling_edges)["gauss"], smearing.matrix
    )
    with pytest.raises(AedlError, match="exists"):
        write_smearing([smearing], path)


def test_the_built_in_tables_follow_their_formulas():
    folder = Path(nuosc_dnn.__file__).parent / "data/dune"
    for name, text in runpy.run_path(folder / "make_tables.py")["texts"]().items():
        assert (folder / name).read_text() == text
