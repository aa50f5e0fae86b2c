"""The figures on reconstruction: 1 to 4 and 7, and the other species."""

from collections.abc import Mapping
from functools import partial

from nuosc_dnn.detector.detector import NEUTRON_SCENARIOS, Detector
from nuosc_dnn.detector.kinematics import correlations
from nuosc_dnn.events.source import Source
from nuosc_dnn.experiment.resolutions import Resolutions, resolutions
from nuosc_dnn.reco.distributions import energy_distributions
from nuosc_dnn.reco.estimate import Estimator
from nuosc_dnn.reco.evaluation import evaluate
from nuosc_dnn.reco.history import losses
from nuosc_dnn.reco.model import load_model
from nuosc_dnn.response.model import SPECIES
from nuosc_dnn.workflows.paper.inputs import Inputs, Plan
from nuosc_dnn.workflows.paper.samples import SYMBOLS, EventSample, Samples, as_dune_beam

_BINS = (0.2, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 10)
_NEUTRONS = {"none": "no neutrons", "energy": "neutron energy", "direction": "neutron energy and direction"}
_MATRICES = "The experiments' curves come from their smearing matrices, whose bin widths add to them at low energy."

CurveInputs = tuple[Source, str | Estimator, str]  # events, estimator, neutron scenario


def _measure(
    inputs: Inputs, curves: Mapping[str, CurveInputs], atmospheric: bool = False, without_experiments: bool = False
) -> Resolutions:
    evaluations = {
        name: evaluate(events, estimator, Detector.paper(neutrons), atmospheric, _BINS, inputs.seed)
        for name, (events, estimator, neutrons) in curves.items()
    }
    species = next(name for name, code in SPECIES.items() if code == inputs.samples.species)
    return resolutions(evaluations, {} if atmospheric or without_experiments else inputs.experiments, species)


def _networks(
    inputs: Inputs, events: EventSample, atmospheric: bool = False, name: str = "Network"
) -> dict[str, CurveInputs]:
    return {
        f"{name}, {_NEUTRONS[neutrons]}": (events, inputs.networks[neutrons, atmospheric], neutrons)
        for neutrons in NEUTRON_SCENARIOS
    }


def _calorimetry(events: EventSample, with_neutrons: str, name: str = "Calorimetry") -> dict[str, CurveInputs]:
    return {f"{name}, {_NEUTRONS[each]}": (events, "calorimetric", each) for each in ("none", with_neutrons)}


def kinematics(inputs: Inputs) -> Plan:
    samples = inputs.samples
    if beam := samples.having(("training", "test", "split"), "beam", samples.species, side=None):
        return Plan(partial(correlations, beam), f"All {beam}.")
    caption = f"The {inputs.beam}, reweighted to the flux of the built-in DUNE-like experiment."
    return Plan(lambda: correlations(as_dune_beam(inputs.beam)), caption)


def training(inputs: Inputs) -> Plan:
    models = {"Beam": inputs.networks["none", False], "Atmospheric": inputs.networks["none", True]}
    whose = "The recorded training of the shipped networks" if inputs.quick else "The networks of this run"
    caption = (
        f"{whose}, without neutrons. The training loss is a mean over the epoch, and validation follows at its end. "
        "The validation events are few and always the same, which shifts their curve by a constant."
    )
    return Plan(partial(losses, models), caption)


def beam(inputs: Inputs) -> Plan:
    curves = _networks(inputs, inputs.beam) | _calorimetry(inputs.beam, "energy")
    return Plan(partial(_measure, inputs, curves), f"The {inputs.beam}. {_MATRICES}")


def atmospheric(inputs: Inputs) -> Plan:
    samples = inputs.samples
    knows_broad = inputs.quick or samples.training("broad")
    events = (knows_broad and samples.test("broad", samples.species)) or inputs.beam
    curves = _networks(inputs, events, atmospheric=True) | _calorimetry(events, "direction")
    curves["Lepton alone"] = events, "lepton", "none"
    caption = f"The {events}, each turned at random. Calorimetry's direction is that of the visible momentum's sum."
    return Plan(partial(_measure, inputs, curves, atmospheric=True), caption)


def distributions(inputs: Inputs) -> Plan:
    estimators: dict[str, str | Estimator] = {"Network": inputs.networks["none", False], "Calorimetry": "calorimetric"}
    measure = partial(energy_distributions, inputs.beam, estimators, detector=Detector.paper(), seed=inputs.seed)
    return Plan(measure, f"The {inputs.beam}, without neutrons.")


def other_generator(inputs: Inputs) -> Plan | str:
    species = inputs.samples.species
    if not (events := inputs.samples.having(["other generator"], species=species)):
        return f"It takes {SYMBOLS[species]} events of a second generator, such as GENIE: pass --other-generator FILE."
    other, own = events.generator or "the other generator", inputs.beam.generator or "its own generator"
    curves = _networks(inputs, events, name=f"Network on {other}")
    curves |= _calorimetry(events, "energy", f"Calorimetry on {other}")
    curves[f"Network on {own}, no neutrons" if own != other else "Network, as in Fig. 3a"] = (
        inputs.beam,
        inputs.networks["none", False],
        "none",
    )
    return Plan(partial(_measure, inputs, curves), f"The networks of Fig. 3a on the {events}. {_MATRICES}")


def other_species(inputs: Inputs) -> Plan:
    samples, network, source = inputs.samples, inputs.networks["none", False], "The network of Fig. 3a on"
    known = [code for code in SYMBOLS if samples.test(species=code) and (inputs.quick or samples.training(None, code))]
    note = ""
    if len(known) < 2:
        samples, network, known = Samples.sorted(None, None, trains=False), load_model("paper", "paper"), list(SYMBOLS)
        source = "The shipped network on the shipped"
        note = "The events train and test one species only, so the shipped network and sample compare the species."
    chosen = {SYMBOLS[code]: samples.test("broad", code) or samples.test(species=code) for code in known}
    estimators: dict[str, str | Estimator] = {"network": network, "calorimetry": "calorimetric"}
    curves = {
        f"{symbol}, {name}": (events, estimator, "none")
        for name, estimator in estimators.items()
        for symbol, events in chosen.items()
    }
    caption = f"{source} {'; '.join(map(str, chosen.values()))}. No neutrons are seen."
    return Plan(partial(_measure, inputs, curves, without_experiments=True), caption, note)
