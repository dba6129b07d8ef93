"""Runs whose target is an API."""
import json
import os
import signal

import pytest

from tests.harness.api import reply
from tests.harness.receiver import Receiver
from tests.harness.waiting import wait_for

BY_ROW = {"request": {"method": "PUT", "path": "/items/${row.id}"}, "remove": {"path": "/items/${row.id}"}}
BULK = {"request": {"path": "/items"}, "batch_rows": 10, "results": "body.results"}


def prepare(job, rows=3):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text, cost numeric, pin text);"
                   "INSERT INTO t SELECT n, 'n' || n, 0.10, 'x' FROM generate_series(1, %s) n", rows)
    job.write(table="t", target="api", staging="warehouse", into=BY_ROW)
    return Receiver(job.api)


@pytest.fixture
def receiver(job):
    return prepare(job)


def letters(job):
    return job.target.run("SELECT (record->>'id')::int, reason FROM tidemark_load.dead_letter ORDER BY 1")


def test_only_changed_rows_and_mapped_fields_are_sent_and_removes_follow(job, receiver):
    job.write(into={**BY_ROW, "projection": {"id": "id", "name": "upper(name)", "cost": "cost"}, "missing": "delete"})
    assert job.counts() == {"read": 3, "written": 3}
    assert receiver.rows[2] == {"id": 2, "name": "N2", "cost": "0.10"} and len(receiver.take_requests()) == 3
    job.source.run("UPDATE t SET pin = 'y'; UPDATE t SET name = 'new' WHERE id = 1; DELETE FROM t WHERE id = 3")
    assert job.counts() == {"read": 2, "written": 1, "unchanged": 1, "deleted": 1}
    assert receiver.take_requests() == ["DELETE /items/3", "PUT /items/1"]
    assert job.counts() == {"read": 2, "unchanged": 2} and not receiver.take_requests()


def test_a_value_that_comes_back_is_sent_under_a_new_key(job, receiver):
    for name in "a", "b", "a":
        job.source.run("UPDATE t SET name = %s", name)
        job.sync()
        assert receiver.rows[1]["name"] == name


def test_an_emptied_source_removes_nothing_unless_that_is_allowed(job, receiver):
    job.sync(table=None, query="TABLE t", key="id", into={**BY_ROW, "missing": "delete"})
    job.source.run("DELETE FROM t")
    assert "--allow-shrink" in job.fails() and len(receiver.rows) == 3
    assert job.counts("--allow-shrink") == {"deleted": 3} and not receiver.rows


def test_a_small_table_may_be_emptied(job, receiver):
    job.sync(into={**BY_ROW, "missing": "delete"})
    job.source.run("DELETE FROM t")
    assert job.counts() == {"deleted": 3} and not receiver.rows


def test_the_checkpoint_waits_for_every_row_and_a_later_run_sends_only_the_rest(job, receiver):
    job.api.serve(lambda request: reply({}, 503) if request.path == "/items/3" else receiver.answer(request))
    assert "503" in job.fails(watermark="id") and job.checkpoint() is None
    key = job.api.requests[-1].headers["Idempotency-Key"]
    job.api.serve(receiver.answer)
    receiver.take_requests()
    job.sync()
    assert [request.headers["Idempotency-Key"] for request in job.api.requests] == [key] and job.checkpoint()


@pytest.mark.parametrize("into", [BY_ROW, BULK])
def test_a_refused_row_becomes_a_dead_letter_and_can_be_replayed(job, receiver, into):
    job.source.run("UPDATE t SET name = 'bad' WHERE id = 2")
    assert "no bad names" in job.fails(into=into)
    assert job.sync(max_rejected=1)["rows_rejected"] == 1 and sorted(receiver.rows) == [1, 3]
    (number, reason), = letters(job)
    assert number == 2 and "no bad names" in reason
    receiver.store = lambda row: receiver.rows.update({row["id"]: row}) or {}
    job.site.run("dead-letters", "replay", job.name)
    assert receiver.rows[2]["name"] == "bad" and not letters(job)


def test_a_bulk_request_that_is_refused_whole_is_halved(job):
    receiver = prepare(job, 25)
    job.source.run("UPDATE t SET name = 'bad' WHERE id = 14")
    job.api.serve(lambda request: reply({}, 400) if b"bad" in request.body else receiver.answer(request))
    assert job.counts(into=BULK, max_rejected=1) == {"read": 25, "written": 24, "rejected": 1}
    assert len(receiver.applied) == 24 and [number for number, _ in letters(job)] == [14]


def test_a_bulk_reply_that_accounts_for_too_few_rows_is_no_success(job, receiver):
    job.api.serve({"results": [{}]})
    assert "no list of 3 entries" in job.fails(into=BULK)


def test_a_rows_text_stays_text_in_its_address(job, receiver):
    job.source.run("DELETE FROM t WHERE id > 1; UPDATE t SET name = '../x?y=1#'")
    job.sync(into={"request": {"path": "/items/${row.name}"}})
    assert job.api.requests[0].target == "/items/..%2Fx%3Fy%3D1%23"


def test_throttling_pauses_and_spends_no_retry(job, receiver):
    throttles = [reply({}, 429, {"Retry-After": 1})]
    job.api.serve(lambda request: throttles.pop() if throttles else receiver.answer(request))
    assert job.counts(into={**BY_ROW, "delivery": "at_most_once"}) == {"read": 3, "written": 3}


def test_at_most_once_never_resends_and_lists_what_is_unknown(job, receiver):
    job.site.arm("write.sent")
    run = job.start(into={**BY_ROW, "delivery": "at_most_once"}, retries=1)
    os.kill(job.site.await_hit("write.sent"), signal.SIGKILL)
    ended = job.site.await_run(run)
    assert ended["state"] == "succeeded" and "fate is unknown" in ended["notices"][0]
    job.sync()
    assert receiver.take_requests() == ["PUT /items/1", "PUT /items/2", "PUT /items/3"]
    assert letters(job) == [(1, "its fate is unknown: it was sent, and no answer was heard")]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("into", [{"request": {"path": "/items"}}, BULK])
def test_under_kills_a_receiver_that_honours_keys_has_each_row_once(own_job, into):
    job, site = own_job, own_job.site
    receiver = prepare(job, 450)
    site.start_coordinators(2, lease="2s")
    site.start_workers(2)
    site.arm("write.sent")
    run = job.start(into=into, retries=20, watermark="id")
    for victim in "slot", "worker", "slot", "coordinator", "slot":
        pid = site.await_hit("write.sent")
        assert job.checkpoint() is None
        site.arm("write.sent")
        if victim == "worker":
            site.owner_of(pid).signal_all(signal.SIGKILL)
        elif victim == "coordinator":
            site.coordinators[0].kill()
        os.kill(pid, signal.SIGKILL) if victim != "worker" else None
    (site.breakpoints / "write.sent").unlink(missing_ok=True)
    wait_for(lambda: [os.kill(int(hit.suffix[1:]), signal.SIGCONT) for hit in site.breakpoints.iterdir()] is not None
             and job.checkpoint())
    assert site.await_run(run)["rows_written"] == 450
    assert sorted(row["id"] for row in receiver.applied) == list(range(1, 451))
    assert len(job.api.requests) > len(receiver.answers)


def test_rows_that_failed_runs_have_left_are_sent_with_their_keys_though_no_run_reads_them_again(job, receiver):
    job.api.serve(reply({}, 403))
    job.fails()
    key = job.api.requests[0].headers["Idempotency-Key"]
    job.source.run("DELETE FROM t WHERE id < 3")
    job.fails()

    job.api.requests.clear()
    job.api.serve(receiver.answer)
    assert job.counts() == {"read": 1, "written": 1}
    assert sorted(receiver.rows) == [1, 2, 3] and job.api.requests[0].headers["Idempotency-Key"] == key
    assert job.target.column("SELECT DISTINCT state FROM tidemark_load.outbox") == ["sent"]


def test_acknowledgements_make_neither_the_outbox_nor_its_indexes_grow(job):
    prepare(job, 2000)
    size = "SELECT pg_relation_size('tidemark_load.outbox') + pg_indexes_size('tidemark_load.outbox')"
    job.source.run("UPDATE t SET name = repeat('n', 300)")
    job.site.arm("write.sent")
    run = job.start(into={**BULK, "batch_rows": 100})
    sender = job.site.await_hit("write.sent")
    size_when_filled = job.target.value(size)
    os.kill(sender, signal.SIGCONT)
    assert job.site.await_run(run)["rows_written"] == 2000
    assert job.target.value(size) == size_when_filled


def test_a_target_that_cannot_do_what_is_asked_is_refused_at_apply(job, receiver):
    assert "needs into.remove" in job.fails(into={"request": {"path": "/items"}, "missing": "delete"}, status=2)
    assert "must name its row" in job.fails(into={**BY_ROW, "remove": {"path": "/items"}}, status=2)
    job.connections["inbox"] = {"type": "files", "url": "."}
    assert "write" in job.fails(target="inbox", into={}, status=2)


def test_live_writes_reach_an_api(job):
    receiver = Receiver(job.api)
    job.write(source="api", request={"path": "/items"}, key="id", live={"into": BY_ROW})
    done = job.site.run("write", job.name, stdin='\ufeff{"id": 1}\r\n\n{"id": 2, "name": "bad"}\n[]\n', status=1)
    assert done.stdout == "1 written, 2 refused\n" and "line 3 was refused: HTTP 422" in done.stderr
    assert json.loads(job.site.run("write", job.name, "--remove", "--json", stdin='{"id": 1}').stdout)["written"] == 1
    assert not receiver.rows
    assert "remove_all" in job.site.run("remove-all", job.name, "--yes", status=2).stderr


def test_nothing_is_removed_unless_that_is_asked_for(job, receiver):
    job.sync()
    job.source.run("DELETE FROM t WHERE id = 3")
    assert job.counts() == {"read": 2, "unchanged": 2} and len(receiver.rows) == 3


def test_a_read_of_no_records_passes_a_transform_that_has_tombstones(job):
    job.api.serve([])
    into = {**BY_ROW, "projection": {"id": "id"}, "deleted": {"gone": True}}
    assert job.counts(source="api", key="id", target="api", staging="warehouse", into=into) == {}


def test_a_key_of_another_type_or_other_fields_removes_nothing(job, receiver):
    job.sync(into={**BY_ROW, "missing": "delete"})
    job.source.run("ALTER TABLE t ALTER id TYPE text")
    assert job.counts() == {"read": 3, "written": 3}
    assert job.counts("--full", key=["id", "name"]) == {"read": 3, "written": 3}


def test_a_new_generation_is_sent_whole_and_a_partial_success_is_not_taken_for_one(job, receiver):
    job.sync()
    assert job.counts(into={**BY_ROW, "generation": 2}) == {"read": 3, "written": 3}
    job.api.serve(reply({}, 207))
    assert "into.results is needed" in job.fails(into={**BULK, "results": None}, status=2)


@pytest.fixture
def exchange(job):
    """A table that is loaded from /items, and a function that writes it back with those settings."""
    items = {n: {"id": n, "a": "a", "b": "b"} for n in (1, 2, 3)}

    def answer(request):
        if request.method == "GET":
            return list(items.values())
        number = int(request.path.rpartition("/")[2])
        return items[number].update(json.loads(request.body)) or {} if request.body else items.pop(number)

    def push(path="/items/${row.id}", **into):
        job.others[f"{job.name}push"] = {"source": "warehouse", "table": "copy", "target": "api", "into": {
            "request": {"method": "PATCH", "path": path}, "remove": {"path": path}, "missing": "delete", **into}}
        job.write()
        return job.site.json("sync", f"{job.name}push")[0]["rows_written"]

    job.api.serve(answer)
    job.sync(source="api", request={"path": "/items"}, key="id")
    push.items = items
    return push


def test_another_resource_of_the_same_system_gets_every_row(job, exchange):
    exchange("/letters/${row.id}")
    job.sync()
    exchange.items[4] = {"id": 4}
    job.sync()
    assert exchange("/letters/${row.id}") == 1


def test_a_two_way_sync_keeps_both_edits_and_removes_no_row_that_was_only_skipped(job, exchange):
    exchange(condition="b <> 'out'")
    job.sync()
    job.target.run("UPDATE copy SET a = 'ours' WHERE id = 1")
    exchange.items[1]["b"], exchange.items[2]["b"] = "theirs", "out"
    assert exchange(condition="b <> 'out'") == 1
    job.sync()
    assert exchange(condition="b <> 'out'") == 0
    assert [(item["a"], item["b"]) for item in exchange.items.values()] == \
        [("ours", "theirs"), ("a", "out"), ("a", "b")]
