"""An experiment: its detectors, truth and priors; its rates; swapping a response in."""
