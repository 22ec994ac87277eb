"""Runs a JSON list of cells in a real kernel, over Unix sockets, and prints what each one gave.

The kernel is interrupted when a cell prints "interrupt me".
"""

import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel(extra_arguments=["--HistoryManager.hist_file=:memory:"])
client = manager.client()
results = []


def take(message):
    kind, content = message["msg_type"], message["content"]
    if kind == "stream" and "interrupt me" in content["text"]:
        manager.interrupt_kernel()
    if kind in ("stream", "display_data", "execute_result", "error"):
        results[-1]["outputs"].append({"output_type": kind, **content})


try:
    client.start_channels()
    client.wait_for_ready(100)
    for cell in json.load(sys.stdin):
        results.append({"outputs": []})
        reply = client.execute_interactive(cell, output_hook=take, stop_on_error=False, timeout=100)
        results[-1]["status"] = reply["content"]["status"]
finally:
    client.stop_channels()
    manager.shutdown_kernel(now=True)
json.dump(results, sys.stdout)
