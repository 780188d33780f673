"""Where the data is in an MCP tool's result. The hook uses this too, so it needs no SDK."""

from contextlib import suppress
from typing import Any

import msgspec

from rulesctl.engine.plain_json import as_plain_json
from rulesctl.hosts.blocks import walk_block
from rulesctl.hosts.mcp.wrappers import Paths, filters_by_name, walk_structured, wrapper_key
from rulesctl.hosts.tool_output import Visit, as_text, opened, pieces_of

RESULT_KEYS = frozenset({"content", "structuredContent", "isError", "resultType", "_meta"})
_PROTOCOL_META = ("io.modelcontextprotocol/", "fastmcp")


def walk_result(result: dict[str, Any], visit: Visit, paths: Paths) -> dict[str, Any]:
    """The result with its data passed through `visit`.

    Text that only repeats the structured content is not shown again, or a total would count it twice.
    """
    walked, blocks = dict(result), result.get("content") or []
    copies: dict[int, str] = {}
    if (structured := result.get("structuredContent")) is not None:
        texts = {at: block["text"] for at, block in enumerate(blocks) if block.get("type") == "text"}
        if (whole := next((at for at, text in texts.items() if _repeats(text, structured)), None)) is not None:
            new = walked["structuredContent"] = visit(structured)  # the text would not repeat a mere wrapper
            copies = {whole: texts[whole] if new is structured else as_text(new)}
        else:
            new = walked["structuredContent"] = walk_structured(structured, visit, paths, texts.values())
            if (key := wrapper_key(structured, texts.values())) is not None:
                copies = _copies(texts, structured[key], new.get(key, ""))
    walked["content"] = [
        walk_block(block | {"text": None}, visit) | {"text": copies[at]} if at in copies else walk_block(block, visit)
        for at, block in enumerate(blocks)
    ]
    if isinstance(structured, dict) and not copies:
        _keep_alike(result, walked, paths)
    return walked | walk_meta(result, visit)


def _keep_alike(result: dict[str, Any], walked: dict[str, Any], paths: Paths) -> None:
    """Where a text block repeats one of several fields, applies a filter that reached only one copy to both."""
    fields = walked["structuredContent"]
    for key, old in result["structuredContent"].items():
        for block, new in zip(result.get("content") or (), walked["content"], strict=True):
            if not old or block.get("text") != old or not isinstance(fields, dict):
                continue
            as_field, as_block = fields.get(key, ""), new.get("text", "")
            if as_field == as_block:
                continue
            if as_field == old or not filters_by_name(key, paths):
                text = as_block
            else:  # where each lacks something that the other has, neither is safe
                text = as_field if as_block == old else ""
            new["text"] = text
            fields = walked["structuredContent"] = fields | ({key: text} if key in fields else {})


def walk_meta(holder: dict[str, Any], visit: Visit) -> dict[str, Any]:
    """The holder's `_meta` entry with its data passed through `visit`. Empty if it has none."""
    if not (meta := holder.get("_meta")):
        return {}
    return {"_meta": {key: item if key.startswith(_PROTOCOL_META) else visit(item) for key, item in meta.items()}}


def _repeats(text: str, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return text == as_text(value)
    # Mostly the two differ only in white space, and finding that takes a third of the time of parsing.
    with suppress(ValueError, RecursionError):
        if (plain := as_plain_json(value)) and msgspec.json.format(text.encode(), indent=-1) == plain:
            return True
    return bool(opened(text) == value)


def _copies(texts: dict[int, str], old: Any, new: Any) -> dict[int, str]:
    """The new text of each block, if the blocks spell out a wrapped value: whole, or one item each."""
    if len(texts) == 1 and _repeats(next(iter(texts.values())), old):
        olds, news = [old], [new]
    elif isinstance(old, list) and len(old) == len(texts) and all(map(_repeats, texts.values(), old)):
        olds, news = old, new or [""] * len(old)
    else:  # a text that stands among others
        return {at: text if new == old else as_text(new) for at, text in texts.items() if text == old}
    return {at: texts[at] if now == was else as_text(now) for at, was, now in zip(texts, olds, news, strict=True)}


def from_output(output: Any, schema: Any) -> dict[str, Any]:
    """A result made from what the rules were shown, in which any structured content came first."""
    fields = schema.get("properties") if isinstance(schema, dict) else None
    key = next(iter(fields)) if isinstance(fields, dict) and len(fields) == 1 else None
    pieces = pieces_of(output)
    first, structured = pieces[0] if pieces else None, None
    if key and isinstance(first, dict) and first.keys() == {key} and (key == "result" or isinstance(first[key], str)):
        structured, pieces = first, pieces_of(first[key])
    elif key == "result" or (key and isinstance(output, str)):
        structured = {key: pieces if isinstance(output, list) else output}
    elif isinstance(first, dict) and (schema or first is output):  # one text is never read as an object
        structured, pieces = first, pieces[1:] or pieces
    content = [{"type": "text", "text": as_text(piece)} for piece in pieces]
    return {"content": content} | ({} if structured is None else {"structuredContent": structured})
