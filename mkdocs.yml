site_name: calibrant
use_directory_urls: false
hooks: [tools/site.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]

extra_css: [docs/site.css]
markdown_extensions: [pymdownx.escapeall, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_source: false

validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
not_in_nav: /results/

nav:
  - Home: README.md
  - Tutorials:
      - docs/tutorials/reproduce.md
      - docs/tutorials/ship.md
      - docs/tutorials/intervals.md
      - docs/tutorials/benchmark.md
  - Your own data:
      - docs/your-logits.md
      - docs/decisions.md
      - docs/your-table.md
      - docs/inputs.md
      - docs/python.md
      - docs/api.md
  - Studies:
      - docs/studies.md
      - docs/shifts.md
      - docs/cells.md
      - docs/arena.md
      - docs/thesis.md
      - docs/slurm.md
      - docs/extending.md
      - docs/formats.md
  - Methods and data:
      - docs/calibrators.md
      - docs/gaussian-processes.md
      - docs/training.md
      - docs/backbones.md
      - docs/images.md
      - docs/datasets.md
  - Explanation:
      - docs/choosing.md
      - docs/results.md
      - docs/performance.md
      - docs/methods.md
      - docs/glossary.md
      - docs/architecture.md
  - CHANGELOG.md
  - CONTRIBUTING.md
