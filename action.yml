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
    description: Further options, as in `--min dice=0.9 --dataset mnms`. Quotes work as in a shell, and nothing is expanded.
    default: ""
  out:
    description: The folder for the results.
    default: acdc-results
  extras:
    description: The extras to install, as in `report,dicom`.
    default: ""
outputs:
  passed:
    description: "`true` if the run was scored with no error finding and no failed gate, or else `false`."
    value: ${{ steps.score.outputs.passed }}
  results:
    description: The folder of the results. It is empty if nothing could be scored.
    value: ${{ steps.score.outputs.results }}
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
      id: score
      shell: bash
      env:
        SUBMISSION: ${{ inputs.submission }}
        REFERENCE: ${{ inputs.reference }}
        BASELINE: ${{ inputs.baseline }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
      run: |
        score() {
          # Python splits the words and quotes each again, so `eval` finds nothing to expand or run.
          words="$(python -I -X utf8 -c 'import os, shlex, sys
        try: print(shlex.join(shlex.split(os.environ["ARGS"])), end="")
        except ValueError as error: sys.exit(f"Error: args cannot be split: {error}.")')" || return 2
          eval "set -- $words"
          acdc-score score "$SUBMISSION" -r "$REFERENCE" ${BASELINE:+--baseline "$BASELINE"} "$@" \
            -o "$OUT" --format markdown
        }
        log="$(mktemp)"
        status=0
        score >> "$GITHUB_STEP_SUMMARY" 2> "$log" || status=$?
        cat "$log" >&2
        if [ "$status" -gt 1 ]; then
          { printf '### Failed: nothing was scored\n\n'; sed 's/^/    /' "$log"; } >> "$GITHUB_STEP_SUMMARY"
        else
          echo "results=$OUT" >> "$GITHUB_OUTPUT"
        fi
        echo "passed=$([ "$status" -eq 0 ] && echo true || echo false)" >> "$GITHUB_OUTPUT"
        exit "$status"
