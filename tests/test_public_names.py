"""Users' programs rely on these names. Removing one needs an upgrade step in the changelog."""

from importlib import import_module

import pytest

PUBLIC = {
    "nuosc_dnn": """
        response_from_selection scan_cut
        as_estimator
        Likelihood Parameter Physics physics PriorTable
        against_exposure ChangedEvents check_globes chi2 chi2_values ChiInput combine compare Compute contour
        correlations cp_violation Cut Detector energy_distributions Estimate evaluate event_spectra Events Experiment
        exposure_curves exposure_to_reach feldman_cousins find_files fit Flux Formula Gaussian InputError Kernel
        load_experiment load_model load_response load_study losses mass_ordering MigrationMatrix mock_data Model
        move_proton_energy_to_neutrons non_maximal NuoscWarning Observables observe octant open_events paper
        Parameters Paths plots plugins precision probabilities profile Provenance pseudo_experiments rates
        read_events read_flux read_matrix reconstruct resolutions Response response response_from_columns
        response_from_energies response_from_estimator reweight save_response scan_detector Shape Source Stage
        SampleColumns staged table_plugin TableResponse Study summarise_events train true_direction write_aedl
        chi2_by_bin Earth oscillogram with_other_generators
    """,
    "nuosc_dnn.plots": """
        against_cut
        against_detector against_exposure contour correlations distribution_panels energy_distribution event_spectra
        exposure_panels feldman_cousins gains loss loss_panels migration mock_data precision profile
        pseudo_experiments resolution resolution_panels response significance spectrum
        oscillogram sensitivity_map zenith_spectrum
    """,
    "globes_bridge": """
        AedlError AedlWarning Channel ChiFunction CrossSection Definition Detector find_library Fit Flux Globes
        GlobesError Minimum read read_smearing read_table Rule Smearing Systematic Table Term write write_smearing
    """,
}


@pytest.mark.parametrize("package", PUBLIC)
def test_the_public_names_are_these_and_each_loads(package):
    module = import_module(package)
    assert sorted(module.__all__) == sorted(PUBLIC[package].split())
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
