name: acdc-score
description: Scores cardiac segmentations, and writes the verdict and the tables to the job's summary.
inputs:
  submission:
    description: The folder or archive of predictions.
    required: true
  reference:
    description: The folder or archive of reference labels.
    required: true
  baseline:
    description: A saved results folder that the run may not fall behind.
    default: ""
  args:
    description: Further options, as in `--min dice=0.9 --dataset mnms`. They are split at spaces.
    default: ""
  out:
    description: The folder for the results.
    default: acdc-results
  extras:
    description: The extras to install, as in `report,dicom`.
    default: ""
runs:
  using: composite
  steps:
    # Inputs reach the shell as variables, so that none can be run as a command.
    - name: Install acdc-score
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Score
      shell: bash
      env:
        SUBMISSION: ${{ inputs.submission }}
        REFERENCE: ${{ inputs.reference }}
        BASELINE: ${{ inputs.baseline }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: |
        set -f
        log="$(mktemp)"
        status=0
        acdc-score score "$SUBMISSION" -r "$REFERENCE" -o "$OUT" ${BASELINE:+--baseline "$BASELINE"} $ARGS \
          --format markdown >> "$GITHUB_STEP_SUMMARY" 2> "$log" || status=$?
        cat "$log" >&2
        if [ "$status" -gt 1 ]; then
          { printf '### Failed: nothing was scored\n\n'; sed 's/^/    /' "$log"; } >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
