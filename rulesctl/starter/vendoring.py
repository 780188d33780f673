"""A copy of the installed rulesctl, for a repository's CI to install.

CI can't reach a local checkout or wheel, may not be let into a git URL, and must not ask an index for the name
`rulesctl`, which is not ours there. A wheel in the repository runs wherever this copy came from.
"""

import base64
import hashlib
import io
import tomllib
import zipfile
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent
_ACTIONS, _LOCK, _PROJECT = ".github/actions", "requirements.lock", "pyproject.toml"
_TAG = "py3-none-any"
# A wheel holds these inside the package, and a checkout beside it.
_INCLUDED = ("schemas", _ACTIONS, _PROJECT, _LOCK)
_HOME = _PACKAGE if (_PACKAGE / _PROJECT).exists() else _PACKAGE.parent


def copy_into(folder: Path, *, actions: bool) -> dict[Path, bytes]:
    """The files to write: the wheel, its dependencies' versions and, if wanted, the GitHub actions."""
    project = tomllib.loads((_HOME / _PROJECT).read_text(encoding="utf-8"))["project"]
    name = f"rulesctl-{project['version']}"
    files = {
        f"{name}-{_TAG}.whl": _wheel(f"{name}.dist-info", project),
        _LOCK: (_HOME / _LOCK).read_bytes(),
        ".gitignore": b"# CI needs every file here, whatever the repository ignores.\n!*\n",
        **(_files_in(_HOME / _ACTIONS, _HOME / _ACTIONS) if actions else {}),
    }
    return {folder / path: content for path, content in files.items()}


def _files_in(path: Path, start: Path) -> dict[str, bytes]:
    found = (each for each in (path, *path.rglob("*")) if each.is_file() and each.parent.name != "__pycache__")
    return {each.relative_to(start).as_posix(): each.read_bytes() for each in found}


def _wheel(about: str, project: dict[str, Any]) -> bytes:
    """A wheel of this copy, made by hand because no build backend is installed.

    The same files always give the same bytes.
    """
    contents = _files_in(_PACKAGE, _PACKAGE)
    for name in _INCLUDED:
        contents |= _files_in(_HOME / name, _HOME)
    files = {f"rulesctl/{path}": contents[path] for path in sorted(contents)}
    scripts = [f"{name} = {target}" for name, target in project["scripts"].items()]
    files[f"{about}/METADATA"] = _lines(*_metadata(project))
    files[f"{about}/WHEEL"] = _lines(
        "Wheel-Version: 1.0", "Generator: rulesctl", "Root-Is-Purelib: true", f"Tag: {_TAG}"
    )
    files[f"{about}/entry_points.txt"] = _lines("[console_scripts]", *scripts)
    record = [f"{path},sha256={_digest(content)},{len(content)}" for path, content in files.items()]
    files[f"{about}/RECORD"] = _lines(*record, f"{about}/RECORD,,")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _metadata(project: dict[str, Any]) -> list[str]:
    lines = ["Metadata-Version: 2.1", "Name: rulesctl", f"Version: {project['version']}"]
    lines += [f"Requires-Python: {project['requires-python']}"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    for extra, requirements in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        for requirement, _, marker in (each.partition(";") for each in requirements):
            lines.append(f"Requires-Dist: {requirement}; extra == '{extra}'" + (f" and ({marker})" if marker else ""))
    return lines


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
