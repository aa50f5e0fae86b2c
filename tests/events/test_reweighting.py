import pickle
from dataclasses import replace

import numpy as np
import pytest
import uproot

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.events.flux import Flux, read_flux
from nuosc_dnn.events.reweighting import reweight
from nuosc_dnn.events.source import read_events

BOX = Flux.from_histogram([1, 3], [1])


def mean_energy(source):
    events = read_events(source)
    return np.average(events.energy, weights=events.weight)


def test_from_the_spectrum(shipped):
    # For a flat flux from 1 to 3 GeV, the mean is 2 if σ is constant, and ∫E² / ∫E = 13/6 if σ ∝ E.
    assert mean_energy(reweight(shipped[0], BOX)) == pytest.approx(13 / 6, rel=2e-3)
    assert mean_energy(reweight(shipped[0], BOX, cross_section=np.ones_like)) == pytest.approx(2, rel=2e-3)


def test_from_a_known_flux(sample):
    signed = replace(sample, weight=np.where(np.arange(len(sample)) % 9, 1.0, -0.5))
    source = reweight(signed, BOX, original=lambda energy: energy**-2)
    events = read_events(source)
    for species in (12, -12, 14, -14):
        old, new = signed[signed.neutrino == species], events[events.neutrino == species]
        expected = old.weight * old.energy**2 * ((old.energy > 1) & (old.energy < 3))
        np.testing.assert_allclose(new.weight, expected * old.weight.sum() / expected.sum())
    assert source.provenance != signed.provenance


def test_parts_travel(sample, write, assert_same, tmp_path):
    source = reweight(write.flat(tmp_path / "a.root", sample), BOX)
    pieces = [pickle.loads(pickle.dumps(part)).read() for part in source.parts(90)]
    assert_same(sample.concatenate(pieces), read_events(source))


def test_fluxes_that_do_not_fit(sample):
    with pytest.raises(InputError, match="does not overlap"):
        reweight(sample, Flux.from_histogram([500, 5000], [1]))
    with pytest.raises(InputError, match="no entry"):
        reweight(sample, {14: BOX})
    with pytest.raises(InputError, match="original flux is zero"):
        reweight(sample, np.ones_like, original=BOX)
    with pytest.warns(NuoscWarning, match="lies beyond"):
        reweight(sample, Flux.from_histogram([1, 60], [1]))


@pytest.mark.parametrize(
    "text", ["1 4\n3 2\n", "\ufeffMy flux\r\nE,flux\r\n1,4\r\n,\r\n3,2", '# GeV\n"1";"4"\n3;2 # end']
)
def test_flux_table(text, tmp_path):
    (tmp_path / "flux").write_text(text, encoding="utf-8")
    assert read_flux(tmp_path / "flux")(np.array([0.5, 2, 4])).tolist() == [0, 3, 0]


def test_globes_flux_and_histogram(tmp_path):
    (tmp_path / "flux").write_text("1 1 2 3 4 5 6\n3 1 2 3 4 5 6\n")
    fluxes = read_flux(tmp_path / "flux")
    assert [fluxes[code](2.0) for code in (12, 14, -12, -14)] == [1, 2, 4, 5]
    with uproot.recreate(tmp_path / "flux.root") as file:
        file["numu"] = file["nue"] = (np.array([5.0, 7.0]), np.array([0.0, 1.0, 4.0]))
    assert read_flux(tmp_path / "flux.root", "numu", "density")(np.array([0.9, 1.1, 5])).tolist() == [5, 7, 0]
    with pytest.raises(InputError, match="which histogram"):
        read_flux(tmp_path / "flux.root")


def test_a_wide_sample_becomes_the_beam_sample(shared):
    [flux] = (shared / "aedl" / "dune-tdr" / "flux").glob("*_neutrino_*")
    wide, beam = (shared / "events" / f"nuwro_numu_{name}.root" for name in ("wide", "fhc_a"))
    reweighted = reweight(wide, flux, original=lambda energy: np.maximum(energy, 0.4) ** -2)
    assert mean_energy(reweighted) == pytest.approx(mean_energy(beam), rel=0.01)
