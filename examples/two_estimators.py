"""What two estimators of your own are worth, in exposure: python two_estimators.py [EVENT_FILES ...]"""

import sys

import nuosc_dnn as nd


def constant_correction(seen):
    return seen.lepton.energy + 1.25 * seen.hadronic_energy


def neutron_correction(seen):
    """Without a proton, more of the energy has probably gone to neutrons."""
    return seen.visible_energy + 0.05 + 0.15 * (seen.protons.count == 0)


events = sys.argv[1:] or None
responses = {
    each.__name__: nd.response_from_estimator(each, events) for each in (constant_correction, neutron_correction)
}
result = nd.compare("dune", responses, figures=["cp_violation", "dm31"])
print(result)
result.save("two_estimators.json")
