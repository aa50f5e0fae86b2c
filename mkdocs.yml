site_name: nuosc-dnn
site_description: What a better neutrino energy reconstruction is worth, in exposure
site_dir: build/site
use_directory_urls: false  # so that the pages also open without a server
strict: true
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [tables.css]

nav:
  - Start here: index.md
  - Tutorials:
      - My estimator against the standard one: tutorials/estimator.md
      - My .glb file, with new physics: tutorials/new_physics.md
      - Reproducing the paper: tutorials/paper.md
  - Manual:
      - guide.md
      - gains.md
      - estimators.md
      - Your own selection: selections.md
      - fits.md
      - new_physics.md
      - atmospheric.md
      - globes.md
      - events.md
      - detector.md
      - networks.md
      - paper.md
      - scale.md
      - conventions.md
  - Results:
      - What we measured: results.md
      - validation.md
  - Reference:
      - Commands: reference/commands.md
      - nuosc_dnn: reference/nuosc_dnn.md
      - nuosc_dnn.plots: reference/plots.md
      - globes_bridge: reference/globes_bridge.md
      - Config files: config.md
      - plugins.md
      - architecture.md

hooks:
  - docs/reference/generate.py

markdown_extensions:
  - admonition
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors that GitHub makes

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            extensions: [docs/reference/doctests.py]
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
