site_name: acdc-score
site_dir: build/site
strict: true
use_directory_urls: false  # so that the site opens from disk too
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [site.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start:
      - index.md
      - tutorial.md
      - glossary.md
  - Guides:
      - datasets.md
      - clinic.md
      - acceptance.md
      - measures.md
      - review.md
      - probabilities.md
      - training.md
      - analysis.md
      - report.md
      - ranking.md
      - paper.md
      - ci.md
      - diagnosis.md
      - hosting.md
      - python.md
  - How it works:
      - usage.md
      - files.md
      - metrics.md
      - findings.md
      - results.md
      - limits.md
      - performance.md
      - error-rates.md
      - architecture.md
  - Reference:
      - reference/commands.md
      - reference/codes.md
      - reference/columns.md
      - reference/formats.md
      - reference/api.md
