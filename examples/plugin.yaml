# A plugin in a fit config:
#   pip install ./plugins/example
#   nuosc compare examples/plugin.yaml
format_version: 1
experiment: dune
truth: {theta23: 40deg, delta_cp: -90deg}
responses:
  calorimetric: {plugin: calorimetric}
  mine: {plugin: scaled_hadrons, factor: 1.2}
