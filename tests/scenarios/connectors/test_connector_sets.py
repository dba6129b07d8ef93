"""Table sets of the connectors that can list their tables, but share no snapshot between them."""
import json

import pytest

from tests.harness.api import reply
from tests.harness.connectors import FIXTURES, install


class Ledger:
    """Two tables of ids, which every kind of source serves from a file. Each read goes on from the state's `next`."""

    def __init__(self, job, folder):
        self.job, self.path = job, folder / "ledger.json"
        job.settings.update(source=job.name, tables=["*"], land="each")
        self.holds(a=0, b=0)

    def holds(self, **counts):
        """A count that is negative makes the table's read fail, after that many rows."""
        self.path.write_text(json.dumps(counts))

    def copied(self):
        return [self.job.target.column(f"SELECT id FROM {name} ORDER BY id") for name in "ab"]


def serve_as_tap(job, ledger, kind):
    command = job.site.install(f"#!/bin/sh\nexec /usr/bin/python3 -BS {FIXTURES}/ledger.py {kind} \"$@\"")
    job.connections[job.name] = {"type": kind, "command": command, "config": {"path": str(ledger.path)}}


def serve_as_program(job, ledger, kind):
    install(job, f"#!/bin/sh\nexec /usr/bin/python3 -BS {FIXTURES}/ledger.py {kind}\n", path=str(ledger.path))


def serve_as_weld(job, ledger, kind):
    def answer(request):
        if request.method == "GET":
            return {"schema": {name: {"primary_key": "id"} for name in "ab"}}
        asked = json.loads(request.body)
        count, start = json.loads(ledger.path.read_text())[asked["name"]], asked["state"].get("next", 0)
        if count < 0 and start == -count:
            return reply({}, 400)
        end = min(start + 1, abs(count))
        return {"insert": [{"id": id} for id in range(start, end)], "state": {"next": end},
                "hasMore": end < count or count < 0}

    job.api.serve(answer)
    job.connections[job.name] = {"type": kind, "url": job.api.url}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("kind, serve", [("singer", serve_as_tap), ("airbyte", serve_as_tap), ("weld", serve_as_weld),
                                         ("program", serve_as_program)])
def test_each_table_keeps_its_own_state_and_one_that_fails_holds_up_no_other(job, tmp_path, kind, serve):
    ledger = Ledger(job, tmp_path)
    serve(job, ledger, kind)
    ledger.holds(a=3, b=2)
    assert job.sync()["rows_read"] == 5
    ledger.holds(a=4, b=4)
    assert job.sync()["rows_read"] == 3
    assert ledger.copied() == [[0, 1, 2, 3]] * 2

    ledger.holds(a=-6, b=5)
    said = job.site.run("sync", job.name, status=1).stderr
    assert f"1 table did not land, and the others did. {job.name}.a: " in said
    assert ledger.copied() == [[0, 1, 2, 3], [0, 1, 2, 3, 4]]

    ledger.holds(a=6, b=5)
    assert job.sync()["rows_read"] == 2
    assert ledger.copied() == [[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4]]


def test_a_set_goes_on_in_further_runs_until_its_longest_chain_has_ended(job, tmp_path):
    ledger = Ledger(job, tmp_path)
    serve_as_weld(job, ledger, "weld")
    ledger.holds(a=1, b=3)
    job.write(cut_after="0", land="together")
    assert [run["rows_written"] for run in job.site.json("sync", job.name)] == [2, 1, 1]
    assert ledger.copied() == [[0], [0, 1, 2]]
