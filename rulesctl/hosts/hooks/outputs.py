"""Where the data is in what an agent shows a hook of a tool's output."""

from typing import Any

from rulesctl.hosts.tool_output import Visit, as_text, opened
from rulesctl.runtime.jobs.base import BaseJob

_BLOCKS = ("text", "image", "audio", "resource", "resource_link", "document")


def walk_output(job: BaseJob, tool: str, output: Any, visit: Visit) -> Any:
    """The output with its data passed through `visit`.

    An MCP result comes whole, as its blocks, or as its structured content in text.
    """
    is_result = isinstance(output, dict) and bool(output.keys() & {"content", "structuredContent"})
    if not (tool.startswith("mcp__") or is_result or _are_blocks(output)):
        return visit(output)
    from rulesctl.hosts.blocks import walk_block
    from rulesctl.hosts.mcp.results import RESULT_KEYS, walk_result
    from rulesctl.hosts.mcp.wrappers import walk_structured

    if _are_blocks(output):
        return [walk_block(block, visit) for block in output]
    if is_result and output.keys() <= RESULT_KEYS:
        blocks = output.get("content")
        if _are_blocks(blocks) or (not blocks and "structuredContent" in output):
            return walk_result(output, visit, lambda: job.output_paths(tool))
    if not tool.startswith("mcp__") or not isinstance(data := opened(output), dict):
        return visit(output)
    walked = walk_structured(data, visit, lambda: job.output_paths(tool))
    return walked if data is output else output if walked == data else as_text(walked)


def _are_blocks(value: Any) -> bool:
    def is_block(each: Any) -> bool:
        return isinstance(each, dict) and each.get("type") in _BLOCKS and (each["type"] != "text" or "text" in each)

    return isinstance(value, list) and bool(value) and all(map(is_block, value))
