"""A model that follows a script, on loopback, in the three APIs that the agents speak.

Run as a program inside a new network namespace: `scripted_model.py PLAN RECORD`. The plan has the agent's command, its
whole environment and the script. Each step of the script is a reply's text, or a tool's name and its input.
"""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8099  # the namespace is ours alone


def anthropic(step, id):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(step, id):
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    else:
        namespace, _, name = step[0].rpartition("/")
        item = {"call_id": f"call_{id}", "name": name} | ({"namespace": namespace} if namespace else {})
        if isinstance(step[1], str):
            item |= {"type": "custom_tool_call", "input": step[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step[1])}
    return [
        {"type": "response.created", "response": {"id": f"resp_{id}"}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{id}"}},
        {"type": "response.completed", "response": {"id": f"resp_{id}"}},
    ]


def gemini(step, id):
    part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[0], "args": step[1]}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = {"/v1/messages": anthropic, "/v1/responses": openai, ":streamGenerateContent": gemini}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return self.send_error(404)
        script = self.server.script
        step = script.pop(0) if script and request.get("tools") else "Done."  # with no tools, it asks for a title
        if running := re.findall(r"running with session ID (\d+)", json.dumps(request)):  # Codex picks these at random
            step = json.loads(json.dumps(step).replace('"LAST_SESSION"', running[-1]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(step, f"{self.server.name}{len(self.server.requests)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *arguments):
        pass


def main(plan_file, record_file):
    plan = json.loads(Path(plan_file).read_text())
    subprocess.run([plan["ip"], "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.name, server.script, server.requests = plan["name"], plan["script"], []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(plan["command"], env=plan["environment"], timeout=plan["seconds"], **options)
    record = {"requests": server.requests, "unused": server.script, "printed": done.stdout}
    Path(record_file).write_text(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
