"""Test results as JUnit XML, with one suite for each file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rulesctl.cases.results import Result
from rulesctl.model.logs import without_commands

_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {"failed": "failure", "skipped": "skipped", "passed": "system-out"}


def as_junit(results: Sequence[Result], places: Sequence[tuple[str, int]]) -> str:
    by_file: dict[str, list[tuple[Result, int]]] = defaultdict(list)
    for result, (file, line) in zip(results, places, strict=True):
        by_file[_text(file)].append((result, line))
    root = Element("testsuites", {"name": "rulesctl", **_counts(results)})
    for file, found in by_file.items():
        suite = SubElement(root, "testsuite", {"name": file, **_counts([result for result, _ in found])})
        for result, line in found:
            case = SubElement(
                suite, "testcase", name=_text(result.case.name), classname=file, file=file, line=str(line)
            )
            if result.messages:
                summary = {} if result.status == "passed" else {"message": _text(result.messages[0])}
                SubElement(case, _TAGS[result.status], summary).text = _text("\n".join(result.messages))
    indent(root)
    # ASCII with character references reads alike whatever the encoding of the pipe.
    return without_commands(str(tostring(root, encoding="us-ascii"), "ascii"), "&#{};")


def _counts(results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(result.status for result in results)
    numbers = {"tests": len(results), "failures": counts["failed"], "errors": 0, "skipped": counts["skipped"]}
    return {name: str(number) for name, number in numbers.items()}


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
