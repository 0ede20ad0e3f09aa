site_name: metaopt
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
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
  font: false  # the theme's fonts would come from the network
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]

extra:
  generator: false
extra_css: [style.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [docs/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # read the source, and import nothing
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [docs/griffe_extension.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Guide:
      - Overview: index.md
      - tutorial.md
      - concepts.md
      - tables.md
      - tasks.md
      - strategies.md
      - comparing.md
      - scikit-learn.md
      - long-searches.md
      - mlflow.md
      - extending.md
      - architecture.md
  - Reference:
      - Contents: reference/index.md
      - reference/commands.md
      - reference/experiment-files.md
      - reference/strategies.md
      - reference/selection.md
      - reference/learners.md
      - reference/metrics.md
      - reference/coreference.md
      - reference/encoders.md
      - reference/corpora.md
      - reference/tables.md
      - reference/models.md
      - reference/running.md
      - reference/clusters.md
      - reference/report.md
      - reference/mlflow.md
      - reference/stored-files.md
      - reference/interfaces.md
      - Python API:
          - metaopt: reference/api/metaopt.md
          - strategies: reference/api/strategies.md
          - metaopt.coreference: reference/api/coreference.md
          - metaopt.learners: reference/api/learners.md
          - metaopt.metrics: reference/api/metrics.md
          - metaopt.testing: reference/api/testing.md
  - Experiments:
      - Overview: experiments/README.md
      - experiments/auto/README.md
      - experiments/tables/README.md
      - Zhao and Ng: experiments/zhao-ng.md
      - Hoste and Daelemans: experiments/hoste-daelemans.md
      - experiments/learners.md
      - experiments/report.md
      - experiments/benchmarks/README.md
