"""Mock data show a wrong model, and nothing where the model is right."""

import json

import numpy as np
import pytest

import nuosc_dnn as nd


def test_data_from_the_same_events_give_no_shift(dune, toy):
    found = nd.mock_data(dune, toy(widths=(0.05, 0.2)), toy(widths=(0.05, 0.2)), points=4)
    assert all(found.valid)
    assert found.chi2.max() < 1e-3
    assert max(np.abs(shifts).max() for shifts in found.shift_sigma.values()) < 0.02


def test_energies_read_low_lower_the_mass_splitting_unless_the_scale_is_fitted(dune, toy):
    """The oscillation depends on Δm²/E."""
    rigid, free = (
        nd.mock_data(each, toy(), toy(scale=0.99), points=2).shift["dm31"] / dune.truth.dm31
        for each in (dune, dune.with_systematic("energy_scale", 0.1))
    )
    assert ((rigid > -0.01) & (rigid < -0.004)).all()
    assert np.abs(free).max() < 0.001


def test_the_command_moves_proton_energy_and_draws_it(nuosc, tmp_path):
    arguments = "mock-data", "dune", "--response", "calorimetric", "--points", 3, "--json"
    run = nuosc(*arguments, "--proton-energy-moved", 0.2, "--known-response", "--plot", "shifts.png")
    found = json.loads(run.out)
    assert found["true_delta_cp"] == pytest.approx([-np.pi, 0, np.pi])
    assert set(found["shift_sigma"]) == {"delta_cp", "theta23", "dm31"}
    assert max(found["shift_sigma"]["dm31"]) < -2
    assert min(found["chi2"]) > 1
    assert (tmp_path / "shifts.png").read_bytes().startswith(b"\x89PNG")
    assert nuosc(*arguments).status == 2
