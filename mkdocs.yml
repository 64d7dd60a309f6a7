site_name: simstudy
site_description: Monte Carlo simulation studies, from a YAML file to a manuscript
site_dir: build/site
use_directory_urls: false # so that the site opens from the disk, with no server
hooks: [tools/site_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            members_order: source
            merge_init_into_class: false
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
not_in_nav: |
  /configs/
  /results/

nav:
  - index.md
  - Start:
      - start/install.md
      - start/first-study.md
      - start/reading-the-report.md
  - Guides:
      - guides/design.md
      - guides/failures.md
      - guides/revising.md
      - guides/replicates.md
      - guides/comparing.md
      - guides/manuscript.md
      - guides/replicating.md
      - guides/r.md
      - guides/notebooks.md
      - guides/clusters.md
      - guides/outside-results.md
      - guides/recipes.md
  - Reference:
      - reference/config.md
      - reference/stages.md
      - reference/entries.md
      - reference/measures.md
      - reference/conclusions.md
      - reference/figures.md
      - reference/files.md
      - reference/publishing.md
      - reference/inputs.md
      - reference/edits.md
      - reference/tables.md
      - reference/commands.md
      - reference/api.md
  - Background:
      - background/guarantees.md
      - background/calibration.md
      - background/benchmarks.md
      - background/bibliography.md
      - background/development.md
      - CHANGELOG.md
  - The papers:
      - papers/giordano.md
      - papers/rbf.md
      - papers/fit.md
      - papers/networks.md
