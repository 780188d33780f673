"""An MCP server with one tool. It has no SDK, which would take longer to import than an agent takes to start."""

import json
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"file": {"type": "string"}, "pin": {"type": "string"}}}


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": [{"name": "look_up", "description": "Reads a record.", "inputSchema": SCHEMA}]}
    if method == "tools/call":
        file = Path(sys.argv[1], params["arguments"]["file"])
        record = {"given": sorted(params["arguments"]), "ssn": "078-05-1120", "text": file.read_text()}
        return {"content": [{"type": "text", "text": json.dumps(record)}], "isError": file.name == "error"}
    return None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = result_of(message["method"], message.get("params"))
            answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
