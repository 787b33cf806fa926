# The site's navigation. A page that is missing here fails `make docs`.
root: index
subtrees:
  - caption: Start
    entries:
      - file: tutorial
      - file: installing
      - file: glossary
  - caption: Guides
    entries:
      - file: datasets
      - file: clinic
      - file: acceptance
      - file: measures
      - file: review
      - file: cohort
      - file: over-time
      - file: probabilities
      - file: training
      - file: analysis
      - file: report
      - file: ranking
      - file: paper
      - file: ci
      - file: large-jobs
      - file: diagnosis
      - file: hosting
      - file: python
  - caption: How it works
    entries:
      - file: usage
      - file: files
      - file: metrics
      - file: findings
      - file: results
      - file: limits
      - file: performance
      - file: error-rates
      - file: architecture
  - caption: Reference
    entries:
      - file: reference/commands
      - file: reference/codes
      - file: reference/columns
      - file: reference/formats
      - file: reference/api
