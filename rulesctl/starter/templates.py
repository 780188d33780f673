"""Filling templates in, and writing files without replacing any."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rulesctl.source.schemas import ANY_KIND, SCHEMA_NAMES, schema_text

FOLDER = Path(__file__).parent
SCHEMAS = ".schemas"  # inside the policies folder, where a hidden folder is not read

# GitHub's workflows and YAML's flow style both use braces.
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(FOLDER),
    variable_start_string="<%=",
    variable_end_string="%>",
    block_start_string="<%",
    block_end_string="%>",
    comment_start_string="<%#",
    comment_end_string="%>",
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=StrictUndefined,
)
_NEEDS_NO_QUOTES = re.compile(r"(?!(true|false|null)$)[a-z/][\w./-]*( [\w./-]+)*", re.IGNORECASE).fullmatch
_ENVIRONMENT.filters["text"] = lambda text: text if _NEEDS_NO_QUOTES(text) else json.dumps(text, ensure_ascii=False)
_ENVIRONMENT.filters["literal"] = lambda value: json.dumps(value, ensure_ascii=False)


def render(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def schema_files(folder: Path, kinds: Iterable[str] = SCHEMA_NAMES) -> dict[Path, str]:
    return {folder / f"{kind.lower()}.schema.json": schema_text(kind) for kind in kinds}


def with_hint(text: str, path: Path, policies: Path) -> str:
    """The text with a first line that points an editor at the schema of the file's kind, or of
    any kind if it has several.
    """
    found = re.findall(r"^(?:- )?(?:kind: (\w+)|\$guardrailType:)", text, re.MULTILINE)
    kind = found[0] or "Guardrail" if len(set(found)) == 1 else ANY_KIND
    schema = Path(os.path.relpath(policies / SCHEMAS / f"{kind.lower()}.schema.json", path.parent))
    return f"# yaml-language-server: $schema={schema.as_posix()}\n{text}"


def create(files: Mapping[Path, str | bytes]) -> list[Path]:
    """Writes the files that do not exist, and gives those."""
    created = []
    for path, content in files.items():
        if not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
            created.append(path)
    return created
