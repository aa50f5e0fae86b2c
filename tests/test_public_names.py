"""Users' programs rely on these names. Removing one needs an upgrade step in the changelog."""

import inspect
import re
from functools import reduce
from importlib import import_module

import pytest

import globes_bridge
import nuosc_dnn as nd
from nuosc_dnn.core.result import Record
from nuosc_dnn.workflows.results import RESULT_TYPES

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
        Chi2 Chi2ByBin Comparison Contour Correlations CutScan DetectorScan Distributions Evaluation EventSpectra
        EventSummary ExposureCurves ExposureScan FeldmanCousins Fit FriendTree Gain GlobesCheck Losses MockData
        ModelCard Paper Plugins Precision Profile PseudoExperiments Rates Reach Resolutions Result Scan Significance
        load_result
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


NAMED = {
    f"{package.__name__}.{name}": getattr(package, name) for package in (nd, globes_bridge) for name in package.__all__
}
FUNCTIONS = {name: each for name, each in NAMED.items() if inspect.isfunction(each)}
CLASSES = {name: each for name, each in NAMED.items() if inspect.isclass(each)}
METHODS = {
    method.__qualname__: method
    for owner in CLASSES.values()
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if not name.startswith("_")
    and (getattr(method, "__module__", None) or "").startswith(("nuosc_dnn.", "globes_bridge."))
    and method.__qualname__ != "Physics.table"  # only the fit calls it
}


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_a_public_function_explains_each_argument_and_has_an_example(name):
    function = (FUNCTIONS | METHODS)[name]
    text = inspect.getdoc(function) or ""
    section = text.partition("Args:\n")[2].partition("\n\n")[0]
    explained = re.findall(r"^    \**(\w+):", section, re.MULTILINE)
    assert set(explained) == set(inspect.signature(function).parameters) - {"self"}
    assert ">>> " in text


@pytest.mark.parametrize("name", CLASSES)
def test_a_public_class_has_an_example_or_is_a_result_that_names_its_maker(name):
    text, package = CLASSES[name].__doc__ or "", import_module(name.partition(".")[0])
    # The fields are left out of this search, since one may share its name with a function.
    mentioned = re.findall(r"``([\w.]+)``", text.partition("Attributes:")[0])
    found = [reduce(lambda owner, part: getattr(owner, part, None), each.split("."), package) for each in mentioned]
    is_result = issubclass(CLASSES[name], Record) or CLASSES[name] is globes_bridge.Minimum
    assert ">>> " in text or (is_result and any(map(inspect.isfunction, found)))


def test_every_kind_of_result_is_public_and_known_to_load_result():
    def descendants(base):
        return {each for child in base.__subclasses__() for each in (child, *descendants(child))}

    kinds = {each for each in descendants(nd.Result) if each.__module__.startswith("nuosc_dnn.")} - {nd.Scan}
    assert kinds == set(RESULT_TYPES)
    assert kinds <= set(CLASSES.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chi2 = 3", "not JSON"),
        ("[1]", "holds no result"),
        ('{"kind": "Horoscope"}', "holds Horoscope"),
        ('{"kind": "Chi2", "format_version": 99}', "needs a newer"),
        ('{"kind": "Chi2", "format_version": 1}', "chi2"),
    ],
)
def test_load_result_says_what_is_wrong_with_a_file(text, message, tmp_path):
    (tmp_path / "stored.json").write_text(text)
    with pytest.raises(nd.InputError, match=message):
        nd.load_result(tmp_path / "stored.json")
