"""Where a sensitivity comes from: each bin's part of the Δχ² against a hypothesis."""

import numpy as np

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.statistic import deviance
from nuosc_dnn.sensitivity.hypotheses import hypothesis


class RuleChi2(Record):
    """``chi2`` has one dimension for each of the ``axes``, and is summed over the rule's event classes."""

    name: str
    axes: dict[str, StoredArray]
    chi2: StoredArray


class Chi2ByBin(Result):
    """Where a χ² comes from, bin by bin, as ``chi2_by_bin`` gives it.

    Attributes:
        experiment: The name of the experiment.
        title: What was tested.
        total: The whole χ². What the bins leave of it comes from the priors, and from rules that are not fitted by bin.
        rules: The χ² in each bin of each rule.
    """

    experiment: str
    title: str
    total: float
    rules: list[RuleChi2]

    def tables(self) -> list[Table]:
        rows = [(each.name, float(each.chi2.sum())) for each in self.rules]
        rows += [("priors and the rest", self.total - sum(value for _, value in rows)), ("total", self.total)]
        return [Table(f"{self.title}: {self.experiment}", ("rule", "Δχ²"), [(n, f"{x:.3f}") for n, x in rows])]


def chi2_by_bin(experiment: Experiment, against: str = "mass_ordering") -> Chi2ByBin:
    """Each bin's χ² between the Asimov data and the best fit under a hypothesis.

    Args:
        experiment: With any response.
        against: ``mass_ordering``, ``octant``, ``cp_violation`` or ``non_maximal``.

    >>> import nuosc_dnn as nd
    >>> found = nd.chi2_by_bin(nd.load_experiment("dune"), "cp_violation")
    >>> max(found.rules, key=lambda rule: rule.chi2.sum()).name.startswith("nue")
    True
    """
    model, tested = FitModel(experiment), hypothesis(against)
    minimum = tested.exclusion(model)
    data, fitted = model.expected(np.vstack([model.nominal, minimum.parameters]))
    chi2, spans, rules = deviance(data, fitted) / (1 + model.saturation), iter(model.spans), []
    for dataset in experiment.datasets:
        for name, samples in dataset.rules().items():
            axes, values = dict(samples[0].axes), np.sum([chi2[next(spans)] for _ in samples], axis=0)
            if samples[0].statistic.kind == "binned":
                rules.append(RuleChi2(name=name, axes=axes, chi2=values.reshape([len(x) - 1 for x in axes.values()])))
    total, provenance = float(minimum.chi2[0]), experiment.record(against=against)
    return Chi2ByBin(experiment=experiment.name, title=tested.title, total=total, rules=rules, provenance=provenance)
