"""Connectors whose process lives across calls."""
import signal
import subprocess

import pytest

from tests.harness.connectors import FIXTURES, await_connector, install
from tests.harness.site import ROOT, process_state, send
from tests.harness.waiting import wait_for

COUNTER = r"""
#include <tidemark/connector.h>
static int calls;
static bool ping(TidemarkCall *call) { return true; }
static bool count(TidemarkCall *call) { return call->set(call, "count", "%d", ++calls); }
static bool skim(TidemarkCall *call) { calls += 10; return call->next(call); }
const TidemarkConnector tidemark_connector = {
    .abi = TIDEMARK_ABI, .ping = ping, .count = count, .write_stream = skim,
    .description = "{\"protocol\": 1, \"version\": \"1\", KEEP \"capabilities\": [\"count\", \"write_stream\"]}"};
"""


def resident(keep_alive_ms=600000):
    return f"#!/bin/sh\nKEEP_ALIVE_MS={keep_alive_ms} exec /usr/bin/python3 -BS {FIXTURES}/resident.py\n"


def await_end(pid):
    wait_for(lambda: process_state(pid) is None)


class Resident:
    """The connector on a worker with one slot."""

    def __init__(self, job):
        self.job, self.folder = job, job.site.folder
        job.site.start_coordinators()
        job.site.start_workers(1, slots=1)
        install(job, resident(), folder=str(self.folder), token="first-token")

    def calls(self):
        return [line.split() for line in (self.folder / "log").read_text().splitlines()]

    def pid(self):
        return int(self.calls()[-1][0])

    def read(self, flaw="", collection=None, status=0):
        """Returns the process that has read, and what the command has printed as errors."""
        (self.folder / "flaw").write_text(flaw)
        self.job.write()
        done = self.job.site.run("query", collection or self.job.name, "--json", status=status)
        assert status or done.stdout == '{"id": 1}\n'
        return self.pid(), done.stderr


@pytest.fixture
def kept(own_job):
    return Resident(own_job)


def test_one_process_serves_a_connection_until_something_changes(kept):
    job = kept.job
    first, _ = kept.read()
    assert job.counts(key="id") == {"read": 1, "written": 1}
    job.site.run("write", job.name, stdin='{"id": 1}\n{"id": 2}')
    assert kept.calls() == [[str(first), "read", "first-token", "0"]] * 2 + \
        [[str(first), "write_stream", "first-token", "2"]]

    job.connections[job.name]["token"] = "second-token"
    second, _ = kept.read()
    await_end(first)

    # Only four are kept, and a connection with equal settings is still another.
    for name in "abcd":
        job.connections[name] = job.connections[job.name]
        job.others[f"of_{name}"] = {"source": name}
    others = [kept.read(collection=f"of_{name}")[0] for name in "abcd"]
    assert len({first, second, *others}) == 6 and kept.read(collection="of_a")[0] == others[0]
    await_end(second)

    job.site.install(resident(keep_alive_ms=1000), f"{job.name}.connector")
    # A worker that is still describing its connectors would give the read to a second slot.
    job.site.install(resident(), "later.connector")
    await_connector(job.site, "later")
    renewed, _ = kept.read(collection="of_a")
    assert renewed != others[0]
    await_end(others[0])
    await_end(renewed)


def test_a_process_that_peeks_stays(kept):
    kept.job.write(schedule="on_arrival", key="id")
    kept.job.site.run("apply")
    (kept.folder / "log").touch()
    peeker = wait_for(lambda: next((pid for pid, hook, *_ in kept.calls() if hook == "peek"), None))
    wait_for(lambda: [pid for pid, *_ in kept.calls()].count(peeker) > 1)


def test_no_call_is_harmed_by_an_earlier_one(kept):
    job = kept.job
    job.write(password="old-password")
    first, _ = kept.read()
    job.write(password=None)
    failed, said = kept.read("fails", status=1)
    assert failed == first and said.endswith("broken. Its standard error ended: call 2 knows ['***', None]\n")
    await_end(first)

    assert "it wrote more after done" in kept.read("goes on", status=1)[1]
    assert "before it said that read was done" in kept.read("forgets done", status=1)[1]
    assert len({kept.read(flaw)[0] for flaw in ("talks when idle", "exits", "")}) == 3

    send(kept.pid(), signal.SIGKILL)
    assert job.results(job.sync()["run"], "attempt") == [(1,)]

    idle, count = kept.read()[0], len(kept.calls())
    (kept.folder / "flaw").write_text("hangs")
    run = job.start()
    wait_for(lambda: len(kept.calls()) > count)
    job.site.run("cancel", str(run))
    await_end(kept.pid())
    await_end(idle)


@pytest.mark.parametrize("keep, counts", [(r'\"keep_alive_ms\": 60000,', ["1\n", "12\n"]), ("", ["1\n", "1\n"])])
def test_a_library_keeps_its_variables_only_if_it_asks_to(own_job, keep, counts):
    job, site = own_job, own_job.site
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT}/worker/connectors/external", "-xc", "-", "-o",
                    site.connectors / "counter.so"], input=COUNTER.replace("KEEP", keep), text=True, check=True)
    site.start_coordinators()
    site.start_workers(1, slots=1)
    job.connections["own"] = {"type": "counter"}
    job.write(source="own")
    before = job.query("--count").stdout
    site.run("write", job.name, stdin='{"id": 1}\n{"id": 2}\n{"id": 3}')
    assert [before, job.query("--count").stdout] == counts


@pytest.mark.parametrize("flaw, outcome, detail", [
    ("", "passed", ""),
    ("exits", "failed", "its process was not ready for a second call"),
    ("remembers", "failed", "one call affects the next"),
])
def test_connector_test_checks_a_process_that_stays(bare, flaw, outcome, detail):
    bare.install(resident(), "resident.connector")
    (bare.folder / "flaw").write_text(flaw)
    bare.write({"connections": {"own": {"type": "resident", "folder": str(bare.folder)}},
                "collections": {"items": {"source": "own", "key": "id"}}})
    results = bare.json("connector", "test", "resident", status=int(outcome == "failed"))
    result, = (result for result in results if result["check"] == "keep_alive")
    assert result["outcome"] == outcome and detail in result["detail"]
