#!/usr/bin/env python3
"""The connector starter. It makes up numbered items: put your own source in their place."""
import json
import sys
from typing import Any

Json = dict[str, Any]


def send(kind: str, value: Any) -> None:
    print(json.dumps({kind: value}))


def describe(request: Json) -> Json:
    return {"protocol": 1, "version": "0.1.0", "help": "Numbered items.", "public_state": True,
            "keep_alive_ms": 60000,  # a global variable can keep a connection from call to call
            "capabilities": ["read", "batches", "checkpoint"],
            "connection": [{"name": "items", "type": "integer", "default": 100, "help": "How many there are."}],
            "collection": [{"name": "batch_items", "type": "integer", "default": 25}]}


def ping(request: Json) -> Json:
    return {"detail": f"{request['connection']['items']} items"}


def batches(request: Json) -> Json:
    """Splits what is new since the checkpoint, and fixes where the next run will start."""
    end, size = request["connection"]["items"], request["collection"]["batch_items"]
    for start in range((request["checkpoint"] or {}).get("next", 0), end, size):
        send("batch", {"from": start, "to": min(start + size, end)})
    return {"state": {"next": end}}


def read(request: Json) -> Json:
    for number in range(request["batch"]["from"], request["batch"]["to"]):
        send("row", {"id": number, "name": f"item {number}"})
    return {}


HOOKS = {hook.__name__: hook for hook in (describe, ping, batches, read)}

if __name__ == "__main__":  # an exception costs an attempt, and its traceback is shown
    for line in sys.stdin:
        given = json.loads(line)
        if "echo" in given:
            send("echo", given["echo"])
            sys.stdout.flush()
        elif given["hook"] in HOOKS:
            send("done", HOOKS[given["hook"]](given))
        else:
            send("error", {"class": "unsupported"})
