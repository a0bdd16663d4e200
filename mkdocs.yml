site_name: faceland-bench
site_dir: build/manual
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: readthedocs
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            filters: ["!^_"]
nav:
  - Home: index.md
  - tutorial.md
  - Finding faces: [detect.md, model-card.md]
  - Scoring: [formats.md, datasets.md, images.md, protocols.md, metrics.md, biometrics.md, detection.md, reports.md]
  - challenges.md
  - Training: [entrants.md, studies.md, safeguards.md, papers.md]
  - Measurements: [results.md, performance.md]
  - Python: [api.md, reference.md, architecture.md]
