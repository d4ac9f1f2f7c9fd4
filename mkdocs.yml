site_name: fastklr
site_description: Fast, exact kernel logistic regression and support vector machines
use_directory_urls: false # so that the site also opens from a folder

theme:
  name: readthedocs
  navigation_depth: 2

nav:
  - Start: index.md
  - Using it:
      - Choosing a model: choosing.md
      - Tables: tables.md
      - Tuning: tuning.md
      - Objectives: objectives.md
      - Linear models: linear.md
      - The fastklr command: commands.md
      - Plots and examples: plots.md
      - Large data: large-data.md
      - Dask: dask.md
      - File formats: file-formats.md
  - Moving from:
      - scikit-learn: from-scikit-learn.md
      - LIBSVM and LIBLINEAR: from-libsvm.md
  - Reference:
      - reference/table-models.md
      - reference/kernel-models.md
      - reference/linear-models.md
      - reference/tuning.md
      - reference/functions.md
      - reference/plot.md
      - reference/dask.md
  - The project:
      - Benchmarks: benchmarks.md
      - Results: results/index.md
      - Architecture: architecture.md

exclude_docs: |
  *.py
  __pycache__/

not_in_nav: |
  /results/*.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python] # the source is read and not imported, so nothing need be compiled
          options:
            extensions: [docs/reference/numpydoc_types.py]
            docstring_style: numpy
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
