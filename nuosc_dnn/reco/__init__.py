"""From observables to an energy: calorimetry, networks, their training and their resolution."""
