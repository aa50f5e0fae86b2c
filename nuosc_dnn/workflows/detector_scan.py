"""The gain as a function of one setting of the detector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute, fingerprint
from nuosc_dnn.core.progress import log
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.events.changed import file_digests
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.reco.model import Model, load_model
from nuosc_dnn.reco.training import train
from nuosc_dnn.response.registry import options_of, plugin
from nuosc_dnn.sensitivity.comparison import Gain
from nuosc_dnn.sensitivity.figures import STANDARD_FIGURES, figure
from nuosc_dnn.sensitivity.scan import check_count
from nuosc_dnn.workflows.compare import compare
from nuosc_dnn.workflows.study import Study, as_study

MOST_VALUES = 30

_AS_SHOWN = {"threshold": (1000, "MeV"), "resolution": (100, "%"), "angle": (180 / math.pi, "°")}


class DetectorScan(Result):
    """``gains[response][figure]`` has an entry for each of ``values``, which are in the setting's own unit."""

    experiment: str
    setting: str
    values: StoredArray
    nominal: float
    baseline: dict[str, float]
    gains: dict[str, dict[str, list[Gain]]]
    notes: list[str]

    @property
    def display(self) -> tuple[float, str]:
        """The factor by which the values are shown, and their label."""
        label, key = self.setting.replace(".", " ").replace("_", " "), self.setting.partition(".")[2]
        if key not in _AS_SHOWN:
            return 1, label
        factor, unit = _AS_SHOWN[key]
        return factor, f"{label} [{unit}]"

    def tables(self) -> list[Table]:
        def cell(each: Gain) -> str:
            error = f" ± {100 * each.gain_error:.1f}" if each.gain_error else ""
            return "–" if each.gain is None else f"{100 * each.gain:+.1f}{error}"

        factor, label = self.display
        header = (label, *(figure(name).title.rsplit(" [", 1)[0] for name in self.baseline))
        tables = [
            Table(
                f"Exposure gain of {name} over the own response of {self.experiment} [%]",
                header,
                [
                    (f"{factor * value:.4g}", *map(cell, row))
                    for value, *row in zip(self.values, *own.values(), strict=True)
                ],
            )
            for name, own in self.gains.items()
        ]
        return [*tables, Table("Notes", (), (), self.notes)]


def _method(study: Study, name: str) -> str | None:
    """The kind of network behind a response; None if it has none."""
    taken = options_of(plugin(study.config.responses[name].plugin if name in study.config.responses else name))
    if "detector" not in taken:
        raise InputError(f"the response {name} does not simulate the detector, so it cannot follow a change of it")
    if "model" not in taken:
        return None
    model = study.options(name).get("model", taken["model"].default)
    return (model if isinstance(model, Model) else load_model(model)).card.method


def _trained(events: Source, method: str, detector: Detector, seed: int, epochs: int | None, compute: Compute) -> Model:
    path = None
    if compute.checkpoints is not None and (digests := file_digests(events)):
        key = fingerprint(version("nuosc-dnn"), digests, events.provenance.settings, method, detector, seed, epochs)
        path = Path(compute.checkpoints) / f"{key[:20]}.safetensors"
        if path.exists():
            return load_model(path, detector)
    model = train(events, method, detector, seed=seed, epochs=epochs)
    if path:
        model.save(path, overwrite=True)
    return model


def scan_detector(
    setting: str,
    values: Sequence[float | str],
    experiment: Experiment | Study | str | Path = "dune",
    responses: Sequence[str] = ("calorimetric",),
    *,
    events: Paths | Source | None = None,
    training: Paths | Source | None = None,
    epochs: int | None = None,
    detector: Detector | None = None,
    seed: int | None = None,
    figures: Sequence[str] = STANDARD_FIGURES,
    compute: Compute | None = None,
) -> DetectorScan:
    """Each response's gain when ``setting``, such as ``proton.threshold``, takes each of the values.

    A network holds only for the detector that it was trained for, so it is trained anew at each value, on ``training``.
    """
    study, compute = as_study(experiment).using(events, detector, seed), Compute.of(compute)
    check_count("values", len(values), most=MOST_VALUES)
    figures, names = [figure(name).name for name in figures], [responses] if isinstance(responses, str) else responses
    check_count("responses", len(names))
    bases = {name: as_detector(study.options(name).get("detector")) for name in names}
    nominal = bases[names[0]]
    points = sorted({nominal.with_value(setting, value).settings()[setting] for value in values})
    methods = {name: _method(study, name) for name in bases}
    networks = [name for name in bases if methods[name]]
    if networks and training is None:
        raise InputError(
            f"{networks[0]} is a network, which holds only for the detector that it was trained for. Give events to "
            "train it on at each value (--train, training=), or scan calorimetric or calorimetric_classes"
        )
    if training is not None and not networks:
        raise InputError("training events have no effect without a network, such as --response best")
    source, swapped = as_source(training), {}
    for value in points:
        models: dict[tuple[str, Detector], Model] = {}
        for name, base in bases.items():
            log.info("Building %s with %s = %g", name, setting, value)
            changed, options = base.with_value(setting, value), {}
            if method := methods[name]:
                if (method, changed) not in models:
                    models[method, changed] = _trained(source, method, changed, study.seed, epochs, compute)
                options["model"] = models[method, changed]
            response = study.response(name, compute, detector=changed, **options)
            swapped[f"{name} at {value!r}"] = replace(study.with_response(name, response), name=f"{name} at {value:g}")
    found = compare(study, swapped, figures=figures, compute=compute)
    gains = {
        name: {key: [found.gains[f"{name} at {value!r}"][key] for value in points] for key in found.baseline}
        for name in bases
    }
    notes = [
        "The selected events stay the same: only their reconstructed energy and class follow the detector.",
        "All values share the events and the random numbers, so differences between them are finer than the errors.",
    ]
    if nominal.calorimetry and setting.endswith("threshold"):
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
        notes=[*notes, *(f"–: {reason}." for reason in dict.fromkeys(reasons)), *found.notes],
        provenance=found.provenance.including(*[source.provenance] * bool(networks), epochs=epochs),
    )
