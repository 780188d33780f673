#!/usr/bin/env bash
# Installs the rulesctl that this action came with, at the locked versions. $1 may name extras, as [storage].
# -I keeps the checked-out repository, which a pull request controls, off Python's path.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
# `rulesctl init` copies the actions, with a wheel beside them. In rulesctl's own repository there is the source.
wheels=("$here"/rulesctl-*.whl)
if [ -f "${wheels[0]}" ]; then package="${wheels[0]}"; else here="$(cd "$here/../.." && pwd)" package="$here"; fi
"$PYTHON" -I -m venv "$RUNNER_TEMP/rulesctl"
"$RUNNER_TEMP/rulesctl/bin/python" -I -m pip install --quiet --disable-pip-version-check \
  --constraint "$here/requirements.lock" "$package${1:-}"
