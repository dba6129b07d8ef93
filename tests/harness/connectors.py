"""Installing connectors for scenarios."""
import json

from .site import ROOT
from .waiting import wait_for

FIXTURES = ROOT / "tests/fixtures/connectors"


def shelf(capabilities):
    return f"#!/bin/sh\nCAPABILITIES='{capabilities}' exec /usr/bin/python3 -BS {FIXTURES}/shelf.py\n"


def shell(body, capabilities=("read",), **description):
    """A connector that runs `body` for every hook but describe, with the request in $request."""
    done = json.dumps({"done": {"protocol": 1, "version": "1", "capabilities": capabilities, **description}})
    return f"#!/bin/sh\nread -r request\ncase $request in *'\"describe\"'*) echo '{done}'; exit;; esac\n{body}\n"


def await_connector(site, name):
    wait_for(lambda: all(name in worker["connectors"] for worker in site.rpc("worker.list")["workers"]))


def install(job, script, **connection):
    """Drops it into the running workers' folder, as the job's source."""
    job.site.install(script, f"{job.name}.connector")
    job.connections[job.name] = {"type": job.name, **connection}
    job.settings["source"] = job.name
    await_connector(job.site, job.name)
