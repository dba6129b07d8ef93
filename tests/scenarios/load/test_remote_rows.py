"""What a write-back knows of the other side: which rows it has, what it calls them, and where it is."""
import json
import os
import re
import signal

import pytest

from tests.harness.api import Api, reply
from tests.harness.connectors import install
from tests.harness.receiver import Receiver

BY_ROW = {"request": {"method": "PUT", "path": "/items/${row.id}"}, "remove": {"path": "/items/${row.id}"},
          "missing": "delete"}

# It logs each entry. It refuses a row named "bad", and fails at one named "crash".
TRACKER = """#!/usr/bin/python3 -BS
import json, sys
request, done = json.loads(input()), {}
if request["hook"] == "describe":
    done = {"protocol": 1, "version": "1", "capabilities": ["write", "remove", "create", "changed_fields"],
            "connection": [{"name": "log"}]}
for entry in request.get("rows", []):
    key, row = entry.pop("key"), entry.pop("row")
    with open(request["connection"]["log"], "a") as log:
        told = {name: value for name, value in entry.items() if value}
        print(json.dumps([request["hook"], row["id"], told]), file=log)
    if row.get("name") == "crash":
        sys.exit(1)
    if row.get("name") == "bad":
        print(json.dumps({"refuse": {"key": key, "reason": "no bad names"}}), flush=True)
        continue
    version = int(entry["remote_version"] or 0) + 1
    taken = {"key": key, "remote_id": 100 + row["id"] if entry["new"] else None, "remote_version": version}
    print(json.dumps({"taken": taken}), flush=True)
print(json.dumps({"done": done}))
"""


def test_a_connector_is_told_what_is_new_in_doubt_and_changed_and_its_ids_are_kept(job):
    log = job.site.files / f"{job.name}.log"
    install(job, TRACKER, log=str(log))

    def told():
        entries = sorted(map(json.loads, log.read_text().splitlines()), key=lambda entry: entry[1])
        log.write_text("")
        return entries

    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text, size int);"
                   "INSERT INTO t VALUES (1, 'a', 1), (2, 'bad', 1), (3, 'crash', 1)")
    job.fails(source="db", table="t", target=job.name, staging="warehouse", into={"missing": "delete"},
              max_rejected=5, retries=0)
    assert told() == [["write", n, {"new": True}] for n in (1, 2, 3)]

    # Row 1 was taken before the crash, row 2 was never created, and row 3 may have been.
    job.source.run("UPDATE t SET name = 'bad'; DELETE FROM t WHERE id = 2")
    job.sync()
    first = {"remote_id": "101", "remote_version": "1"}
    assert told() == [["write", 1, {**first, "changed": ["name"]}], ["write", 3, {"new": True, "in_doubt": True}]]

    job.source.run("UPDATE t SET name = 'b', size = NULL")
    job.sync()
    assert told() == [["write", 1, {**first, "changed": ["name", "size"]}],
                      ["write", 3, {"new": True, "in_doubt": True}]]
    assert job.target.run("SELECT key->>'id', remote_id, remote_version FROM tidemark_load.remote_row ORDER BY 1") == \
        [("1", "101", "2"), ("3", "103", "1")]

    job.source.run("DELETE FROM t WHERE id = 1")
    job.sync()
    job.source.run("INSERT INTO t VALUES (1, 'again', 1)")
    job.site.arm("write.sent")
    run = job.start(retries=1)
    os.kill(job.site.await_hit("write.sent"), signal.SIGKILL)
    job.site.await_run(run)
    assert told() == [["remove", 1, {"remote_id": "101", "remote_version": "2"}], ["write", 1, {"new": True}],
                      ["write", 1, {"new": True, "in_doubt": True}]]


def test_another_address_gets_every_row_or_none_as_the_user_chooses(job):
    job.source.run("CREATE TABLE t AS SELECT generate_series(1, 3) AS id")
    job.api.serve(reply({}, 403))
    address = job.connections["api"]["url"]
    job.connections["api"] = {"type": "rest", "url": f"{address}/mistyped"}
    job.fails(source="db", table="t", key="id", watermark="id", target="api", staging="warehouse", into=BY_ROW)
    Receiver(job.api)
    job.connections["api"] = {"type": "rest", "url": address}
    assert job.counts()["written"] == 3

    job.connections["api"] = {"type": "rest", "url": f"{address}/", "headers": {"Authorization": "Bearer rotated"}}
    assert "written" not in job.counts()

    with Api() as other:
        receiver = Receiver(other)
        job.connections["api"] = {"type": "rest", "url": other.url}
        message = job.fails(status=2)
        assert "set into.generation to 1" in message and not other.requests
        job.sync("--reload", job.name, into={**BY_ROW, "generation": 1})
        assert sorted(receiver.rows) == [1, 2, 3]

    job.connections["api"] = {"type": "rest", "url": address}
    moved_to = re.search(r"address-\w+", job.fails(status=2))[0]
    assert "written" not in job.counts(into={**BY_ROW, "generation": 1, "moved_to": moved_to})


def test_a_row_that_leaves_a_corrected_file_is_removed_unless_another_file_has_it(job):
    receiver = Receiver(job.api)
    folder = job.site.files / job.name
    folder.mkdir()
    job.connections["inbox"] = {"type": "files", "url": str(folder)}
    (folder / "a.csv").write_text("id,name\n1,a\n2,a\n3,a\n4,a\n")
    job.sync(source="inbox", files="*.csv", settle="0s", key="id", target="api", staging="warehouse", into=BY_ROW)
    (folder / "b.csv").write_text("id,name\n3,b\n4,b\n")
    job.sync()

    (folder / "a.csv").write_text("id,name\n1,corrected\n4,corrected\n")
    job.sync()
    assert {number: row["name"] for number, row in receiver.rows.items()} == {1: "corrected", 3: "b", 4: "b"}

    # The last release kept no ledger for a write-back, and a complete read makes one.
    job.target.run("DELETE FROM tidemark_load.ledger")
    job.sync("--full")
    (folder / "b.csv").write_text("id,name\n4,b\n")
    job.sync()
    assert sorted(receiver.rows) == [1, 4]


@pytest.mark.parametrize("projection", [None, {"id": "id", "doc": "doc::text", "low": "array_lower(list, 1)"}])
def test_a_replay_sends_the_very_bytes_that_were_refused(job, projection):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY, doc json, list int[], zero float8, "é" text, at timestamptz);
                      INSERT INTO t VALUES (1, '{"b": 1e2,  "a": 1, "a": 2}', '[0:1]={1,2}', '-0', 'x', now())""")
    job.api.serve(reply({}, 422))
    job.sync(source="db", table="t", target="api", staging="warehouse", into={**BY_ROW, "projection": projection},
             max_rejected=1)
    job.api.serve({})
    job.site.run("dead-letters", "replay", job.name)
    refused, replayed = job.api.requests
    assert replayed.body == refused.body and b"1e2,  " in refused.body


def test_the_hash_of_a_row_is_the_one_that_its_json_has(job):
    """Outboxes have hashes that tidemark_load.print() gave."""
    job.source.run(r"""
        CREATE TABLE t AS
        SELECT 1 AS id, true AS b, 1.50 AS "B", 'NaN'::numeric AS nan, E'"é\\\n\x01' AS text, 'x'::char(3) AS padded,
               1e30::float8 AS float, now() AS "a time", 'infinity'::date AS day, gen_random_uuid() AS uuid,
               '{"b": 1,"a": null}'::json AS doc, 'null'::jsonb AS nothing, NULL::int AS none,
               ARRAY[1, NULL] AS list""")
    job.api.serve({})
    job.sync(source="db", table="t", key="id", target="api", staging="warehouse", into=BY_ROW)
    assert job.target.value("SELECT print = tidemark_load.print(%s::jsonb) FROM tidemark_load.outbox",
                            job.api.requests[0].body.decode())


class Tracker:
    """An API that numbers its issues, with a collection that loads them and one that writes them back."""

    def __init__(self, job):
        self.job, self.last_number = job, 4
        self.issues = {n: {"number": n, "title": f"t{n}", "state": "open"} for n in (1, 2, 3, 4)}
        job.api.serve(self.answer)

    def answer(self, request):
        if request.method == "GET":
            return list(self.issues.values())
        if request.method == "POST":
            self.last_number += 1
            self.issues[self.last_number] = {"state": "open"}
        number = self.last_number if request.method == "POST" else int(request.path.rpartition("/")[2])
        if request.method == "DELETE":
            return self.issues.pop(number)
        self.issues[number].update(json.loads(request.body), number=number)
        self.issues[number].pop("own", None)
        return self.issues[number]

    def pair(self, key=None, **into):
        self.job.others[f"{self.job.name}push"] = {
            "source": "warehouse", "table": "copy", "target": "api", "key": key, "into": {"missing": "delete", **into}}
        self.job.write(source="api", request={"path": "/issues"}, key="number", into={"missing": "delete"})

    def push(self):
        """Returns the requests that it made."""
        self.job.api.requests.clear()
        self.job.site.run("sync", f"{self.job.name}push")
        return sorted(f"{request.method} {request.path}" for request in self.job.api.requests)

    def assert_settled(self, titles):
        self.job.sync()
        assert self.push() == [] and "written" not in self.job.counts()
        assert {number: issue["title"] for number, issue in self.issues.items()} == titles
        assert dict(self.job.target.run("SELECT number, title FROM copy")) == titles


def test_a_two_way_sync_removes_rows_that_it_never_sent_and_keeps_losing_values(job):
    tracker = Tracker(job)
    path = "/issues/${row.number}"
    tracker.pair(request={"method": "PATCH", "path": path}, remove={"path": path}, condition="title <> 't4'")
    job.sync()

    # The table refuses issue 5, and issue 4 is not the write-back's to remove.
    job.target.run("DELETE FROM copy WHERE number IN (1, 4); UPDATE copy SET title = 'ours', state = 'shut';"
                   "ALTER TABLE copy ADD CHECK (title <> 't5')")
    tracker.issues[2].update(title="theirs", state="shut")
    tracker.issues[5] = {"number": 5, "title": "t5", "state": "open"}
    assert "tidemark_load.conflict" in job.sync(max_rejected=1)["notices"][0]
    assert job.target.run("SELECT key, column_name, lost_value, kept_value FROM tidemark_load.conflict") == \
        [({"number": 2}, "title", "ours", "theirs")]
    assert tracker.push() == ["DELETE /issues/1", "PATCH /issues/3"]

    del tracker.issues[5]
    tracker.assert_settled({2: "theirs", 3: "ours", 4: "t4"})


@pytest.mark.parametrize("has_tombstones", [False, True])
def test_a_two_way_sync_keeps_the_unsent_edits_of_a_row_that_the_other_side_has_removed(job, has_tombstones):
    tracker = Tracker(job)
    path = "/issues/${row.number}"
    tracker.pair(request={"method": "PATCH", "path": path}, remove={"path": path})
    job.sync(into={"deleted": {"state": "gone"}} if has_tombstones else {"missing": "delete"})
    job.target.run("UPDATE copy SET title = 'sent' WHERE number = 2")
    assert tracker.push() == ["PATCH /issues/2"]

    # Issue 2 has no edit left to lose, issue 3 stays, and the other side has never had issue 9.
    job.target.run("UPDATE copy SET title = 'ours' WHERE number IN (1, 3);"
                   "UPDATE copy SET state = NULL WHERE number = 1; INSERT INTO copy (number, title) VALUES (9, 'new')")
    for number in 1, 2:
        if has_tombstones:
            tracker.issues[number]["state"] = "gone"
        else:
            del tracker.issues[number]
    assert "tidemark_load.conflict" in job.sync()["notices"][0]
    assert job.target.run("SELECT number, title FROM copy ORDER BY 1") == [(3, "ours"), (4, "t4"), (9, "new")]

    job.sync()
    assert job.target.run("SELECT key, column_name, lost_value, kept_value FROM tidemark_load.conflict ORDER BY 2") == \
        [({"number": 1}, "state", None, None), ({"number": 1}, "title", "ours", None)]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("key, new_numbers", [(None, (-1, -2)), (None, (6, 5)), ("own", (None, None))])
def test_a_two_way_sync_updates_loaded_rows_by_their_ids_and_adopts_created_ones(job, key, new_numbers):
    tracker = Tracker(job)
    if key:
        job.target.run("CREATE TABLE copy (own serial PRIMARY KEY, number int UNIQUE, title text, state text)")
    path = "/issues/${remote_id}"
    tracker.pair(key, create={"path": "/issues"}, remote_id="body.number", request={"method": "PATCH", "path": path},
                 remove={"path": path}, **({"projection": {"own": "own", "title": "title"}} if key else {}))
    job.sync()
    assert not [request for request in tracker.push() if request.startswith("POST")]

    job.target.run("UPDATE copy SET title = 'edited' WHERE number = 1; DELETE FROM copy WHERE number = 2;"
                   "INSERT INTO copy (number, title, state) VALUES (%s, 'new', 'open'), (%s, 'newer', 'open')",
                   *new_numbers)
    assert tracker.push() == ["DELETE /issues/2", "PATCH /issues/1", "POST /issues", "POST /issues"]

    # What is done to the new rows before the load has adopted them is not lost.
    job.target.run("UPDATE copy SET title = 'renamed' WHERE title = 'new'; DELETE FROM copy WHERE title = 'newer'")
    job.sync()
    assert tracker.push() == ["DELETE /issues/6", "PATCH /issues/5"]
    tracker.assert_settled({1: "edited", 3: "t3", 4: "t4", 5: "renamed"})


BY_ID = {"create": {"path": "/issues"}, "remote_id": "body.number", "remove": {"path": "/issues/${remote_id}"},
         "request": {"method": "PATCH", "path": "/issues/${remote_id}"}}


@pytest.mark.parametrize("resume", [None, {"url": "body.changes"}])
def test_a_write_back_that_is_added_to_a_loaded_table_creates_none_of_its_rows(job, resume):
    def answer(request):
        if request.method != "GET":
            return tracker.answer(request)
        return {"issues": [] if request.query else tracker.answer(request), "changes": "/issues?changed=1"}

    tracker = Tracker(job)
    job.api.serve(answer)
    job.sync(source="api", request={"path": "/issues"}, records="body.issues", key="number", resume=resume)
    del tracker.issues[4]

    job.others[f"{job.name}push"] = {"source": "warehouse", "table": "copy", "target": "api", "into": BY_ID}
    job.write()
    job.target.run("UPDATE copy SET title = 'edited' WHERE number = 1;"
                   "INSERT INTO copy (number, title) VALUES (-1, 'new')")
    assert f"Run {job.name} first" in job.site.run("sync", f"{job.name}push", status=2).stderr

    job.sync()
    assert job.target.column("SELECT lost_value FROM tidemark_load.conflict") == ["edited"]
    assert tracker.push() == ["POST /issues"] and tracker.issues[5]["title"] == "new"


def test_a_table_with_its_own_key_removes_a_row_that_no_write_back_has_seen(job):
    tracker = Tracker(job)
    job.target.run("CREATE TABLE copy (own serial PRIMARY KEY, number int UNIQUE, title text, state text)")
    tracker.pair("own", **BY_ID, projection={"own": "own", "title": "title"})
    job.sync()
    job.target.run("DELETE FROM copy WHERE number = 2")
    job.sync()
    assert "DELETE /issues/2" in tracker.push()
    tracker.assert_settled({1: "t1", 3: "t3", 4: "t4"})


def test_a_write_back_that_creates_rows_is_not_left_unpaired_by_its_paths(job):
    tracker = Tracker(job)
    tracker.pair(**{**BY_ID, "request": {"method": "PATCH", "path": "/issue/${remote_id}"}})
    job.sync()
    assert tracker.push() == []

    job.others[f"{job.name}push"]["into"]["create"] = {"path": "/issue"}
    assert "into.two_way is needed" in job.fails(status=2)


def test_rows_of_a_load_that_another_has_replaced_are_not_created(job):
    Tracker(job).pair(**BY_ID)
    job.sync()
    push = f"{job.name}push"
    job.name += "next"
    job.write()
    assert f"Run {job.name} first" in job.site.run("sync", push, status=2).stderr
