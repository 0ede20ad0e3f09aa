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

nav:  # docs/hooks.py adds the pages of experiments/
  - Guide:
      - Overview: index.md
      - tables.md
      - tutorial.md
      - comparing.md
      - mlflow.md
      - strategies.md
      - concepts.md
      - scikit-learn.md
      - long-searches.md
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
      - reference/api.md
