"""Reading many files, on every core where that is safe. Most of the time goes into YAML."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any

from rulesctl.source.files import SourceFile, read_file, source_file
from rulesctl.source.problems import Problem
from rulesctl.source.reader import ParsedFile

_WORTH_IT = 1500  # files
_MOST_WORKERS = 4  # one process turns their results into rules, and keeps up with no more


def read_files(files: Sequence[tuple[str, bytes]]) -> list[SourceFile]:
    """Parses files, each given as its path from the policies folder and its bytes."""
    # Forking is the only start that is quick and does not run the caller's script again. With threads it is unsafe.
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS) if sys.platform == "linux" else 1
    if len(files) < _WORTH_IT or workers < 2 or threading.active_count() > 1:
        return [read_file(*file) for file in files]
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import current_process, get_context

    if current_process().daemon:  # may have no children
        return [read_file(*file) for file in files]
    # Ctrl-C reaches the workers too, and each would print a traceback.
    with ProcessPoolExecutor(workers, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        values = pool.map(_values_in, files, chunksize=250)
        return [source_file(*file, *each) for file, each in zip(files, values, strict=True)]


def _values_in(file: tuple[str, bytes]) -> tuple[list[Any], list[Problem]]:
    reading = ParsedFile(*file)
    return reading.documents, reading.problems
