"""Reading many files, on every core where that is safe. Most of the time goes into YAML."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from rulesctl.source.files import SourceFile, read_file, source_file
from rulesctl.source.problems import Problem
from rulesctl.source.reader import ParsedFile

_WORTH_IT = 600  # files
_BATCH = 100


def read_files(files: Sequence[tuple[str, bytes]]) -> list[SourceFile]:
    """Parses files, each given as its path from the policies folder and its bytes."""
    if len(files) < _WORTH_IT:
        return [read_file(*file) for file in files]
    from rulesctl.source.forking import in_children

    tasks = [partial(_values_in, files[start : start + _BATCH]) for start in range(0, len(files), _BATCH)]
    with in_children(tasks) as batches:
        return [source_file(*file, *values) for file, values in zip(files, chain.from_iterable(batches), strict=True)]


def _values_in(files: Sequence[tuple[str, bytes]]) -> list[tuple[list[Any], list[Problem]]]:
    return [(reading.documents, reading.problems) for reading in (ParsedFile(*file) for file in files)]
