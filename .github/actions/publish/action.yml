name: Publish rules
description: >-
  Lints, tests, builds and signs the checked-out commit, and makes it a channel's current release.
  On a schedule it only renews the release that is current.

inputs:
  destination:
    description: A storage URL, or a folder that outlives the runner.
    required: true
  signing-key:
    description: The private key, as PEM.
    required: true
  policies:
    description: The rules' folder.
    default: policies
  channel:
    description: The release channel.
    default: stable
  expires:
    description: How long jobs may load the release, such as 30d, or never. Empty keeps the channel's, or 90d if new.
    default: ""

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
      run: bash "$GITHUB_ACTION_PATH/../install.sh" "[storage]"
    - shell: bash
      run: '"$RUNNER_TEMP/rulesctl/bin/rulesctl" github merged'
    - shell: bash
      env:
        POLICIES: ${{ inputs.policies }}
        CHANNEL: ${{ inputs.channel }}
        DESTINATION: ${{ inputs.destination }}
        EXPIRES: ${{ inputs.expires }}
        RULESCTL_SIGNING_KEY: ${{ inputs.signing-key }}
      run: |
        command=(publish)
        if [ "$GITHUB_EVENT_NAME" = schedule ]; then command=(renew --if-due); fi
        "$RUNNER_TEMP/rulesctl/bin/rulesctl" "${command[@]}" \
          --policies="$POLICIES" --channel="$CHANNEL" --expires="$EXPIRES" -- "$DESTINATION"
