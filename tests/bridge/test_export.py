"""An exported experiment has the same numbers, read back by us and, where it is installed, by GLoBES."""

import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

import globes_bridge
from globes_bridge import ChiFunction, Definition
from nuosc_dnn import Experiment, InputError, chi2, response, response_from_energies, write_aedl
from nuosc_dnn.experiment.aedl_import import datasets_of
from nuosc_dnn.response.model import ClassMigration

pytestmark = pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
AT = {"delta_cp": 0.4, "theta23": 0.82, "dm31": 2.49e-3}


@pytest.fixture(scope="module")
def far(definitions):
    return Experiment.of("far", datasets_of(Definition(globes_bridge.read(definitions / "near_far.glb").detectors[:1])))


def with_function(experiment, function, center=(1.0, 0.0)):
    detector, plain = experiment.datasets[0].definition, ChiFunction("chiNoSysSpectrum")
    rules = tuple(replace(rule, chi_on=function, chi_off=plain, background_center=center) for rule in detector.rules)
    return Experiment.of("far", datasets_of(Definition((replace(detector, rules=rules),))))


def classed(count, *migrations):
    random = np.random.default_rng(count)
    true, labels = random.uniform(0.2, 9, 20_000), random.integers(count, size=20_000)
    made = response_from_energies(true, true * random.lognormal(0, 0.05 + 0.3 * labels / count), classes=labels)
    return replace(made, migrations=migrations or made.migrations)


def in_classes(experiment, count):
    """Each rule cut into classes with matrices of their own, and with events that migrate among them."""
    migration = ClassMigration("migration", 0.2, ("nue",), tuple(np.linspace(0, 1, count)))
    return experiment.with_response(classed(count, migration))


def with_many_variations(experiment):
    for number in range(12):
        kind = ("energy_scale", "resolution", "tilt")[number % 3]
        experiment = experiment.with_systematic(kind, 0.02, name=f"extra {number}")
    return experiment


def with_many_migrations(experiment):
    """Six on each νe channel, of either sign."""
    places = np.random.default_rng(3).random((6, 4))
    migrations = (ClassMigration(f"m{n}", 1.0, ("nue", "nuebar"), tuple(each), n % 2) for n, each in enumerate(places))
    return experiment.with_response(classed(4, *migrations))


TILT = ChiFunction("chiSpectrumTilt", (0.05, 0.1, 0.2, 0.01))
CASES = {
    "plain": lambda far: far,
    "added": lambda far: far.with_systematic("resolution", 0.1).with_systematic("normalisation", 0.1, rules=["nue"]),
    "many added": with_many_variations,
    "added to a tilt": lambda far: with_function(far, TILT).with_systematic("energy_scale", 0.03),
    "a response with classes": lambda far: far.with_response(classed(3)),
    "many migrations": with_many_migrations,
    "many migrations, with more": lambda far: with_many_migrations(far.with_systematic("energy_scale", 0.03)),
    "classes past the limits": lambda far: in_classes(far, 16),
    "classes with a tilt": lambda far: in_classes(with_function(far, TILT, (0.7, 0.0)), 3),
    "classes with a tiny tilt": lambda far: in_classes(with_function(far, replace(TILT, errors=(0.05, 1e-4) * 2)), 3),
    "classes with a free norm": lambda far: in_classes(with_function(far, ChiFunction("chiSpectrumOnly", (1,))), 3),
}


def tolerance(path, has_systematics):
    """An energy scale and a resolution are written to first order, and the file says so."""
    return 0.03 if has_systematics and "only to first order" in path.read_text() else 0


@pytest.mark.parametrize("case", CASES)
def test_we_read_back_the_same_experiment(far, case, tmp_path, all_rates):
    experiment = CASES[case](far)
    again = Experiment.of("again", datasets_of(globes_bridge.read(path := write_aedl(experiment, tmp_path))))
    if experiment.datasets[0].samples[0].statistic.background_scale == 1:
        np.testing.assert_allclose(all_rates(again), all_rates(experiment), rtol=1e-7)
    for on in (False, True):
        ours = chi2(experiment, AT, systematics=on).chi2
        assert chi2(again, AT, systematics=on).chi2 == pytest.approx(ours, abs=1e-3, rel=tolerance(path, on))


@pytest.mark.parametrize("case", CASES)
def test_globes_gives_our_chi2(far, case, tmp_path, libglobes):
    experiment = CASES[case](far)
    globes = globes_bridge.Globes(path := write_aedl(experiment, tmp_path))
    (point,) = globes.evaluate(asdict(far.truth), [asdict(far.truth) | AT])["points"]
    for state in ("off", "on"):
        ours = chi2(experiment, AT, systematics=state == "on").chi2
        assert point[f"chi2_systematics_{state}"] == pytest.approx(
            ours, abs=0.01, rel=1e-3 + tolerance(path, state == "on")
        )


def test_the_drop_in_file_gives_the_original_definition_the_new_response(far, definitions, tmp_path, all_rates):
    experiment = far.with_response(response("gaussian", resolution=0.05), channels="*")
    write_aedl(experiment, tmp_path)
    shutil.copytree(definitions, tmp_path, dirs_exist_ok=True)
    original = (definitions / "near_far.glb").read_text().partition("#DETECTOR#")[0]
    (tmp_path / "own.glb").write_text(original + 'include "drop_in.inc"\n')
    np.testing.assert_allclose(all_rates(tmp_path / "own.glb"), all_rates(experiment), rtol=1e-9)


def test_what_aedl_cannot_say_is_refused_and_leaves_nothing(far, tmp_path):
    with pytest.raises(InputError, match=r"cannot export rule 'nue__0'.*chiSpectrumCalib"):
        write_aedl(in_classes(with_function(far, replace(TILT, name="chiSpectrumCalib")), 2), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_header_tells_the_origin_and_nothing_is_overwritten_unasked(far, tmp_path):
    path = write_aedl(replace(far, remarks=("a note\n$target_mass = 0",)), tmp_path)
    assert "// far, written by nuosc-dnn" in path.read_text()
    assert "// $target_mass = 0" in path.read_text()
    with pytest.raises(InputError, match="exists"):
        write_aedl(far, tmp_path)
    assert "a note" not in write_aedl(far, tmp_path, overwrite=True).read_text()


def test_an_export_leaves_nothing_of_the_one_that_it_replaces(far, tmp_path):
    write_aedl(far, tmp_path)
    (tmp_path / "mine.inc").write_text("kept")
    write_aedl(in_classes(far, 2), tmp_path, overwrite=True)
    write_aedl(in_classes(far, 2), tmp_path / "fresh")
    assert {each.name for each in tmp_path.iterdir()} == {
        "fresh",
        "mine.inc",
        *(each.name for each in (tmp_path / "fresh").iterdir()),
    }
