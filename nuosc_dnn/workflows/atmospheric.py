"""Loading an atmospheric experiment, whose own response is simulated from the shipped events."""

from pathlib import Path

import globes_bridge
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.experiment.atmospheric import Atmosphere
from nuosc_dnn.experiment.atmospheric_flux import built_in_flux, read_atmospheric_flux
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.setup import Setup
from nuosc_dnn.oscillation.earth import Earth
from nuosc_dnn.response.registry import response
from nuosc_dnn.workflows.config import Atmospheric

_LOWEST, _HIGHEST = 0.1, 1000.0  # GeV


def _cross_sections(path: Path) -> globes_bridge.Table:
    table = globes_bridge.read_table(path)
    if not (table.points[-1] < 9 and 1e-3 < table.values.max() < 10):
        raise InputError(f"{path}: the columns must be log10(E / GeV), and σ / E in 1e-38 cm²/GeV for each nucleon")
    return table


def atmospheric_experiment(settings: Atmospheric, folder: Path, tables: Path) -> Experiment:
    """An atmospheric experiment that has no response yet.

    The user's files are looked for in ``folder``, and the built-in cross sections in ``tables``.
    """
    names = settings.flux, settings.earth, settings.cross_sections, settings.neutral_current_cross_sections
    flux, earth, charged, neutral = files = [folder / Path(name).expanduser() if name else None for name in names]
    low, high = settings.true_energies
    if not _LOWEST <= low < high <= _HIGHEST:
        raise InputError(f"true_energies must rise, between {_LOWEST:g} and {_HIGHEST:g} GeV, unlike {low:g}, {high:g}")
    atmosphere = Atmosphere(
        read_atmospheric_flux(flux) if flux else built_in_flux,
        Earth.read(earth, settings.production_height) if earth else Earth.prem(settings.production_height),
        _cross_sections(charged or tables / "xsec_cc.dat"),
        _cross_sections(neutral or tables / "xsec_nc.dat"),
        (low, high),
    )
    recorded = settings.model_dump(mode="json", include={"exposure", "true_energies", "production_height"})
    return Experiment(
        "atmospheric",
        (Setup(atmosphere.dataset(settings.exposure), atmosphere=atmosphere),),
        exposure=settings.exposure,
        provenance=Provenance.of([file for file in files if file], atmospheric=recorded),
    )


def with_calorimetry(experiment: Experiment, detector: Detector | None, seed: int) -> Experiment:
    """Give any atmospheric detector its own response: calorimetry, and the direction of the summed momentum."""
    if not any(setup.atmosphere for setup in experiment.setups):
        return experiment
    own = response("calorimetric", detector=detector, seed=seed, atmospheric=True)
    changed = experiment.with_setups(lambda setup: setup.with_own_response(own) if setup.atmosphere else setup)
    return changed.noting(own_response=own.provenance.settings)
