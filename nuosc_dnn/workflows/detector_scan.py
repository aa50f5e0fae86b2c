"""The gain as a function of one setting of the detector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute, fingerprint
from nuosc_dnn.core.progress import log
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.events.changed import file_digests
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.reco.model import Model, load_model
from nuosc_dnn.reco.pipeline import Reconstruction
from nuosc_dnn.reco.training import train
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES, figure
from nuosc_dnn.sensitivity.gain_scans import DetectorScan
from nuosc_dnn.sensitivity.scan import check_count
from nuosc_dnn.workflows.compare import compare
from nuosc_dnn.workflows.remaking import Maker
from nuosc_dnn.workflows.study import Study, as_study

MOST_VALUES = 30

_PROBE_EDGES = np.geomspace(0.2, 20, 25)  # GeV; the bins on which responses are tested for being equal


def _network(maker: Maker) -> tuple[str, str] | None:
    """If a response uses a network, give the name of the argument that holds it and the network's method."""
    arguments = maker.arguments("detector")
    if "model" in arguments:
        model = arguments["model"]
        return "model", (model if isinstance(model, Model) else load_model(model)).card.method
    if "estimator" in arguments and isinstance(model := Reconstruction.of(arguments["estimator"]).estimator, Model):
        return "estimator", model.card.method
    return None


def _trained(
    events: Source, method: str, detector: Detector, study: Study, epochs: int | None, compute: Compute
) -> Model:
    """Train a network for this detector, or load it from the checkpoints if that was done before."""
    path, seed, is_atmospheric = None, study.seed, bool(study.experiment.far_setup.atmosphere)
    if compute.checkpoints is not None and (digests := file_digests(events)):
        key = fingerprint(
            version("nuosc-dnn"), digests, events.provenance.settings, method, detector, seed, epochs, is_atmospheric
        )
        path = Path(compute.checkpoints) / f"{key[:20]}.safetensors"
        if path.exists():
            return load_model(path, detector)
    model = train(events, method, detector, is_atmospheric, seed=seed, epochs=epochs)
    if path:
        model.save(path, overwrite=True)
    return model


def _matrices_digest(response: Response) -> str:
    return fingerprint([response.matrix(name, _PROBE_EDGES).probabilities for name in response.kernels])


def _why_unaffected(name: str, setting: str, detector: Detector) -> str:
    note = f"{setting} does not enter {name}, whose migration matrices are the same at every value."
    if detector.calorimetry and setting in ("proton.resolution", "pion.resolution", "kaon.resolution"):
        note += (
            " This detector takes the hadronic energy from the collected charge, and that setting only smears the "
            "energy that a track's range gives. To change how well the charge is measured, scan "
            "recombination.fluctuation or reinteraction.spread."
        )
    return note


def scan_detector(
    setting: str,
    values: Sequence[float | str],
    experiment: Experiment | Study | str | Path = "dune",
    responses: Sequence[str] | Mapping[str, Response] = ("calorimetric",),
    *,
    events: Paths | Source | None = None,
    training: Paths | Source | None = None,
    epochs: int | None = None,
    detector: Detector | None = None,
    seed: int | None = None,
    figures: Sequence[str] = STANDARD_FIGURES,
    compute: Compute | None = None,
) -> DetectorScan:
    """Find how the gain of each response changes with one setting of the simulated detector.

    A response from a table, a matrix or a formula has the same gain at every value. A network holds only for the
    detector that it was trained for, so it is trained anew at each value.

    Args:
        setting: The name of the setting, such as ``proton.threshold``.
        values: The values that it takes, in its own unit.
        experiment: An experiment, a study, or anything that ``load_study`` takes.
        responses: The names of the responses, or a mapping from names to responses.
        events: The events from which the responses are built. By default they are the study's, or the shipped sample.
        training: The events on which networks are trained. Give them if, and only if, a response is a network.
        epochs: The number of epochs of each training. The default is that of ``train``.
        detector: The detector whose setting is changed. By default it is the study's.
        seed: The seed of the random numbers. By default it is the study's.
        figures: The names of the figures of merit.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> study = nd.load_study("dune").using(known_response=True)
    >>> nd.scan_detector("proton.threshold", [0.05], study, figures=["dm31"]).values.tolist()
    [0.05]
    """
    study, compute = as_study(experiment).using(events, detector, seed), Compute.of(compute)
    check_count("values", len(values), most=MOST_VALUES)
    figures, names = [figure(name).name for name in figures], [responses] if isinstance(responses, str) else responses
    check_count("responses", len(names))
    makers = {name: Maker(study, names[name] if isinstance(names, Mapping) else name, compute) for name in names}
    bases = {name: as_detector(own["detector"]) for name, each in makers.items() if (own := each.arguments("detector"))}
    fixed = [name for name in makers if name not in bases]
    nominal = next(iter(bases.values()), as_detector(study.detector))
    points = sorted({nominal.with_value(setting, value).settings()[setting] for value in values})
    methods = {name: _network(makers[name]) for name in bases}
    networks = [name for name in bases if methods[name]]
    if networks and training is None:
        raise InputError(
            f"{networks[0]} is a network, which holds only for the detector that it was trained for. Give events to "
            "train it on at each value (--train, training=), or scan calorimetric or calorimetric_classes"
        )
    if training is not None and not networks:
        raise InputError("training events have no effect without a network, such as --response best")
    source, swapped = as_source(training), {name: makers[name].swapped(makers[name].nominal) for name in fixed}
    digests = {name: set[str]() for name in bases}
    for value in points:
        models: dict[tuple[str, Detector], Model] = {}
        for name, base in bases.items():
            log.info("Building %s with %s = %g", name, setting, value)
            changed, options = base.with_value(setting, value), {}
            if network := methods[name]:
                argument, method = network
                if (method, changed) not in models:
                    models[method, changed] = _trained(source, method, changed, study, epochs, compute)
                options[argument] = models[method, changed]
            response = makers[name].made(detector=changed, **options)
            digests[name].add(_matrices_digest(response))
            swapped[f"{name} at {value!r}"] = replace(makers[name].swapped(response), name=f"{name} at {value:g}")
    found = compare(study, swapped, figures=figures, compute=compute)
    gains = {
        name: {
            key: [found.gains[name if name in fixed else f"{name} at {value!r}"][key] for value in points]
            for key in found.baseline
        }
        for name in makers
    }
    notes = [
        *(
            f"{name} does not come from the simulated detector, so its gain is the same at every value."
            for name in fixed
        ),
    ]
    unaffected = [name for name in bases if len(points) > 1 and len(digests[name]) == 1]
    notes += [_why_unaffected(name, setting, bases[name]) for name in unaffected]
    if bases:
        notes += [
            "Unless a response is a whole selection, the efficiency stays fixed: only energies and classes change.",
            "All values use the same events and random numbers, so their differences are more precise than the errors.",
        ]
    if bases and nominal.calorimetry and setting.endswith("threshold"):
        notes.append(
            "This detector collects the charge of particles under threshold too, so plain calorimetry keeps it."
        )
    if networks:
        notes.append("The networks are trained anew at each value. The errors leave out the scatter between trainings.")
    reasons = (each.reason for own in found.gains.values() for each in own.values() if each.reason)
    return DetectorScan(
        experiment=found.experiment,
        setting=setting,
        values=points,
        nominal=nominal.settings()[setting],
        baseline=found.baseline,
        gains=gains,
        baseline_name=found.baseline_name,
        fixed=fixed,
        unaffected=unaffected,
        notes=[*notes, *(f"–: {reason}." for reason in dict.fromkeys(reasons)), *found.notes],
        provenance=found.provenance.including(*([source.provenance] if networks else []), epochs=epochs),
    )
