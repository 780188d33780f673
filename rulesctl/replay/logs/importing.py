"""Log files in, the lines of a calls file out."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rulesctl.model.errors import Error
from rulesctl.replay.logs import messages, otlp
from rulesctl.replay.logs.transcript import Line, Transcript, WrongFormat
from rulesctl.source.json_files import read_values

_SHAPES = {
    "openai": "lists of OpenAI's Chat Completions messages or Responses items",
    "anthropic": "lists of Anthropic's messages",
    "otlp": "OTLP JSON, which has `resourceSpans`",
}
CAPTURE = (
    "Have the instrumentation record content, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."
)


class Import:
    def __init__(self, files: Sequence[io.BufferedReader], format_: str) -> None:
        self._files, self._format = files, format_
        self._place = ""  # of the value being read
        self.counts: Counter[str] = Counter()  # of each `call`, `message` and `run`
        self.without_arguments = 0

    def lines(self) -> Iterator[Line]:
        try:
            for transcript in self._transcripts():
                self.counts.update(["run"] * bool(transcript.lines))
                self.counts.update("call" if "tool" in line else "message" for line in transcript.lines)
                yield from transcript.lines
        except messages.UnknownRole as error:
            raise Error(
                f"{self._place}: {str(error)[:80]!r} is no role in {_SHAPES[self._format]}.\n"
                "Write `user`, `assistant` or `system`."
            ) from None
        except (WrongFormat, LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            other = error.args[0] if isinstance(error, WrongFormat) and error.args else None
            others = f"`--from {other}`" if other else "another `--from`"
            raise Error(f"{self._place}: this does not hold {_SHAPES[self._format]}.\nTry {others}.") from None
        if not self.counts["run"]:
            fix = CAPTURE if self._format == "otlp" else f"Give {_SHAPES[self._format]}."
            raise Error(f"The log has no message and no tool call with its arguments.\n{fix}")

    def _transcripts(self) -> Iterator[Transcript]:
        if self._format == "otlp":  # the spans of one trace may lie in several files
            found, self.without_arguments = otlp.conversations(each for file in self._files for each in self._in(file))
            yield from found
            return
        add = messages.add_openai if self._format == "openai" else messages.add_anthropic
        for file in self._files:
            yield from messages.conversations(self._in(file), _name(file), add)

    def _in(self, file: io.BufferedReader) -> Iterator[Any]:
        for value, line in read_values(file, _name(file)):
            self._place = f"{_name(file)}, line {line}"
            yield value
        self._place = _name(file)


def _name(file: io.BufferedReader) -> str:
    return str(getattr(file, "name", "<stdin>"))
