name: Check rules
description: Lints and tests the rules, asks a note of any change that may loosen them, and keeps one review comment.

inputs:
  policies:
    description: The rules' folder.
    default: policies
  min-coverage:
    description: The percentage of rules that cases must show both firing and passing.
    default: "0"
  replay:
    description: A file of recorded calls, to count those whose outcome changes.
    default: ""
  mission:
    description: The mission in which to replay them.
    default: ""
  codeowners:
    description: Whether CODEOWNERS must match access.yaml, where there is one.
    default: "true"
  token:
    description: For the comment. Empty leaves the review in the job summary alone.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version: "3.13"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - shell: bash
      env:
        POLICIES: ${{ inputs.policies }}
        MINIMUM: ${{ inputs.min-coverage }}
        REPLAY: ${{ inputs.replay }}
        MISSION: ${{ inputs.mission }}
        CODEOWNERS: ${{ inputs.codeowners }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: >-
        "$RUNNER_TEMP/rulesctl/bin/rulesctl" github check --policies="$POLICIES" --min-coverage="$MINIMUM"
        --codeowners="$CODEOWNERS" ${REPLAY:+--replay="$REPLAY"} ${MISSION:+--mission="$MISSION"}
