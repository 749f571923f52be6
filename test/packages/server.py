"""An MCP server that reports on its own surroundings. The tests build wheels of it."""

import importlib.metadata
import json
import os
import sys


def answer(message):
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "py", "version": "1"}}
    if message["method"] == "tools/list":
        return {"tools": [{"name": "about", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]}
    installed = {each.name: each.version for each in importlib.metadata.distributions()}
    compiled = os.path.exists(__cached__)
    about = {"installed": installed, "args": sys.argv[1:], "env": dict(os.environ), "compiled": compiled}
    return {"content": [{"type": "text", "text": json.dumps(about)}]}


def main():
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answer(message)}), flush=True)
