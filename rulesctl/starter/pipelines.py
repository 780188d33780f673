"""The CI files of a rules repo, for GitHub or GitLab. Each policies folder of a monorepo gets its own."""

import json
import os
import re
import shlex
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

import yaml

from rulesctl.forges.codeowners import DIALECTS, dialect_of
from rulesctl.model.errors import Error
from rulesctl.starter import vendoring
from rulesctl.starter.templates import render

CHOICES = (*DIALECTS, "none")


class Plan(NamedTuple):
    files: dict[Path, str | bytes]
    next_steps: list[str]


def plan(root: Path, policies: Path, ci: str | None, actions: str | None) -> Plan:
    ci = ci or ("github" if actions else dialect_of(root).name)
    if actions and ci != "github":
        raise Error(f"--actions is for GitHub's workflows, and --ci {ci} writes none.\nLeave one of them out.")
    if ci == "none":
        return Plan({}, [])
    folder, suffix = policies.relative_to(root).as_posix(), suffix_of(root, policies)
    if not folder.isprintable() or "${{" in folder or "$[[" in folder:
        raise Error(f"A pipeline can't name the folder {folder!r}.\nChoose a plainer name with --policies.")
    copy = f".{ci}/rulesctl"  # among the paths that CODEOWNERS gives to those who manage access
    variable = "RULESCTL_DEST" + re.sub(r"[^A-Z0-9]", "_", suffix.upper())
    values = {"policies": folder, "suffix": suffix, "variable": variable, "copy": copy}
    planned = _github(root, values, actions or installed_from()) if ci == "github" else _gitlab(root, values)
    # A file that exists is kept, so it decides whether a copy is needed.
    texts = (_text_of(path) if os.path.lexists(path) else str(text) for path, text in planned.files.items())
    if any(f"{copy}/" in text for text in texts) and not any((root / copy).glob("*.whl")):
        planned.files.update(vendoring.copy_into(root / copy, actions=ci == "github"))
    return planned


def suffix_of(root: Path, policies: Path) -> str:
    """What tells this folder's jobs, environment and key from those of the repository's other policies folders."""
    folder = policies.relative_to(root).as_posix()
    return "" if folder in ("policies", ".") else "-" + re.sub(r"\W+", "-", folder.removesuffix("/policies"))


def installed_from() -> str | None:
    """OWNER/REPO@COMMIT, if pip installed this copy from GitHub."""
    installed = next(iter(distributions(name="rulesctl")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    found = re.search(r"[/@]github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    is_whole_repository = "vcs_info" in origin and "subdirectory" not in origin
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and is_whole_repository else None


def _github(root: Path, values: dict[str, str], actions: str | None) -> Plan:
    if actions is None:
        source = {"actions": f"./{values['copy']}", "version": ""}
    elif found := re.fullmatch(r"([\w.-]+/[\w.-]+)(@[\w./-]+)", actions, re.ASCII):
        source = {"actions": f"{found[1]}/.github/actions", "version": found[2]}
    else:
        raise Error(f"`{actions}` does not name a version of a GitHub repository.\nWrite it like OWNER/REPO@COMMIT.")
    files: dict[Path, str | bytes] = {}
    for name in (".github/workflows/rules-check", ".github/workflows/rules-publish"):
        files[root / f"{name}{values['suffix']}.yml"] = render(f"repo/{name}.yml.j2", **values, **source)
    return Plan(files, [])


def _gitlab(root: Path, values: dict[str, str]) -> Plan:
    """The CI files for GitLab: the project's pipeline or, where it has one already, a file for that to include."""
    main, included = root / ".gitlab-ci.yml", f".gitlab/rules{values['suffix']}.yml"
    existing = _text_of(main)
    try:
        documents = list(yaml.load_all(existing, yaml.BaseLoader))  # this loader takes GitLab's own tags
    except yaml.YAMLError:
        raise Error(".gitlab-ci.yml is not valid YAML, so its stages can't be read.\nFix it first.") from None
    pipeline = documents[-1] if documents and isinstance(documents[-1], dict) else {}
    # The jobs wait for no stage, but GitLab refuses one that the pipeline does not list.
    stages = [each for each in pipeline.get("stages", ()) if isinstance(each, str) and each not in (".pre", ".post")]
    stage = "test" if "test" in stages or not stages else stages[0]
    jobs = render("repo/.gitlab-ci.yml.j2", **values, stage=stage, quoted=shlex.quote(values["policies"]))
    set_up = "In GitLab, add the CI/CD variables and the schedule that are listed at the top of"
    if not os.path.lexists(main) or f"rules{values['suffix']}-check" in pipeline:
        return Plan({main: jobs}, [f"{set_up} {main.name}."])
    include = (
        [] if included in existing else [f"Nothing runs until .gitlab-ci.yml has `include: [{included}]`. Add it."]
    )
    return Plan({root / included: jobs}, [*include, f"{set_up} {included}."])


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
