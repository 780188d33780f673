"""Making Codex's shell hold a command's output back until the command ends.

Codex hands the model whatever a running command has printed so far, with no event. Rewriting the command would hide it
from Codex's own `forbidden` rules, so this goes through the file that bash and zsh read when they start.
"""

import json
import re
import tomllib
from pathlib import Path

from rulesctl.model.errors import Error

_TABLE = "[shell_environment_policy.set]"
_SCRIPT = r"""# Written by `rulesctl hook install codex`.
# Codex shows a hook only what a command prints at its end, so this holds everything until then.
# It gives the command no input, since no hook sees what the model types.
rulesctl_line=${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}}
unset BASH_ENV ZDOTDIR
if [ -n "$rulesctl_line" ] && [ -z "${RULESCTL_HOLDING-}" ]; then
  export RULESCTL_HOLDING=$$.$RANDOM.$RANDOM
  rulesctl_run() {
    if [ -n "${BASH_VERSION-}" ]; then (eval "$rulesctl_line")
    elif [[ -o login ]]; then "$ZSH_ARGZERO" -lc "$rulesctl_line"
    else "$ZSH_ARGZERO" -c "$rulesctl_line"; fi
    printf '\n%s %s\n' "$RULESCTL_HOLDING" "$?"
  }
  # It reads up to that last line, not to the end, so that a process left in the background holds nothing up.
  rulesctl_text=$(LC_ALL=C sed "/^$RULESCTL_HOLDING /q" < <(rulesctl_run </dev/null 2>&1) | LC_ALL=C tr -d '\000')
  rulesctl_status=${rulesctl_text##* }
  [ "$rulesctl_status" = 0 ] || rulesctl_ending=$'\n'"Failed with exit code $rulesctl_status"
  printf '%s%s' "${rulesctl_text%$'\n'*}" "${rulesctl_ending-}"
  exit "$rulesctl_status"
fi
if [ -n "${ZSH_VERSION-}" ] && [ -f ~/.zshenv ]; then . ~/.zshenv; fi
"""


def shell_files(folder: Path) -> dict[Path, bytes]:
    """The script, and `config.toml` with the two variables that name it. The rest of that file stays as it is."""
    script, config = folder / "rulesctl" / ".zshenv", folder / "config.toml"
    wanted = {"BASH_ENV": str(script), "ZDOTDIR": str(script.parent)}
    lines = "".join(f"\n{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in wanted.items())
    try:
        text = config.read_bytes().decode() if config.exists() else ""
        if not wanted.items() <= _variables(text).items():
            text = re.sub(r'(?m)^(BASH_ENV|ZDOTDIR) = ".*/rulesctl(/\.zshenv)?"\r?\n', "", text)  # from another folder
            header = re.search(rf"(?m)^{re.escape(_TABLE)}[^\r\n]*", text)
            text = (
                text[: header.end()] + lines + text[header.end() :] if header else f"{text}\n{_TABLE}{lines}\n".lstrip()
            )
        if wanted.items() <= _variables(text).items():
            return {script: _SCRIPT.encode(), config.resolve(): text.encode()}
    except (ValueError, AttributeError):
        pass
    raise Error(
        f"{config} was left as it is, since these lines could not be added to it.\nAdd them under {_TABLE}:{lines}"
    )


def _variables(config: str) -> dict[str, str]:
    return dict(tomllib.loads(config).get("shell_environment_policy", {}).get("set", {}))
