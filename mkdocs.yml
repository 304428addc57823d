site_name: cfsolve
site_description: Provably minimal counterfactual explanations
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - index.md
  - Using it:
      - guide.md
      - schema.md
      - advice.md
      - letters.md
      - serving.md
      - comparing.md
      - audits.md
      - command-line.md
  - What it proves:
      - guarantees.md
      - models.md
      - black-boxes.md
      - how-it-works.md
      - benchmarks.md
  - reference.md
  - contributing.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 2
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
