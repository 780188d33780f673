name: Publish rules

# Runs once the repository variable RULESCTL_DEST names a destination. Keep RULESCTL_SIGNING_KEY in the environment
# below and limit that to the default branch: any branch's workflow can read a repository secret.
on:
  push:
    branches: ["**"]
  workflow_dispatch:
  schedule:
    - cron: "23 5 * * *" # renews the current release once half of its life has gone, and publishes nothing new

permissions: {}

jobs:
  publish:
    if: >-
      vars.RULESCTL_DEST != '' && (github.event_name == 'schedule' ||
      github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment: rules-release
    # A queued run is cancelled by the next in its group, and a renewal must not cancel a publish.
    concurrency: rules-release-${{ github.event_name == 'schedule' && 'renew' || 'publish' }}
    permissions:
      contents: read
      id-token: write # to sign in to a cloud without a stored key
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0 # revisions are numbered from the history
          persist-credentials: false
      # Sign in to the destination's storage here.
      - uses: ./.github/actions/publish
        with:
          policies: policies
          destination: ${{ vars.RULESCTL_DEST }}
          signing-key: ${{ secrets.RULESCTL_SIGNING_KEY }}
