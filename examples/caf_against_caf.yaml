# Run caf_against_caf.py, which makes up caf.root. With real CAFs, name those and the TDR's .glb file.
experiment: dune
baseline: standard
responses:
  standard: {plugin: selection, file: caf.root, preset: dune-tdr}
  mine:
    plugin: selection
    file: caf.root
    preset: dune-tdr
    constants: {my_cut: 0.6}
    samples:
      "nue*": {select: my_nue > my_cut && cvnnumu < numu_cut, reco_energy: my_energy}
      "numu*": {select: cvnnumu > numu_cut && my_nue < my_cut, reco_energy: my_energy}
scan:
  my_cut: [0.3, 0.8, 0.95]
