# `make docs` builds this. pages.py adds the home page, the changelog and the reference.
site_name: trev_jax
docs_dir: ..
site_dir: ../../build/docs
exclude_docs: |
  /site/*
  !/site/extra.css
hooks: [pages.py]
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The pages open from disk, and load nothing from other hosts.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site/extra.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            allow_inspection: false
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_options: { warn_missing_types: false }

nav:
  - Home: index.md
  - Start:
      - From a file to predictions: tutorial.md
      - From a model's labels to a figure: tutorial-model-labels.md
  - Your own data:
      - checking.md
      - results.md
      - review.md
      - audit.md
      - votes-and-tags.md
      - python.md
  - Research:
      - online.md
      - experiments.md
      - methods.md
      - scaling.md
      - extending.md
  - Background:
      - how-it-works.md
      - measurements/accuracy.md
      - measurements/networks.md
      - measurements/speed.md
  - Reference:
      - reference/commands.md
      - reference/config.md
      - reference/python.md
      - reference/methods.md
      - CHANGELOG.md
