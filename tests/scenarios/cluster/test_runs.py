"""The life of a run: the lease, limits, cancelling, retrying, and a connector's own strategy."""
import signal
import threading

import pytest

from tests.harness.api import reply
from tests.harness.site import send
from tests.harness.waiting import wait_for
from tests.harness.windows import FOUR_WINDOWS, one_row


def test_a_second_run_is_rejected_while_the_lease_is_held(job):
    job.site.arm("read")
    run = job.start(query="SELECT 1 AS id", watermark="id")
    slot = job.site.await_hit("read")
    for command in ["sync"], ["run", job.name], ["retry", run], ["checkpoint", "reset", job.name]:
        assert f'the lease on "{job.name}" is held by' in job.site.run(*command, status=3).stderr
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"


def test_a_run_keeps_the_settings_that_it_started_with(job):
    job.site.arm("settle")
    run = job.start(query="SELECT 1 AS id, 2 AS extra")
    slot = job.site.await_hit("settle")
    job.write(exclude="extra")
    job.site.run("apply")
    send(slot, signal.SIGCONT)
    job.site.await_run(run)
    assert job.target.run("TABLE copy") == [(1, 2)]


def test_retry_reads_only_the_unfinished_batches(job):
    job.api.serve(lambda request: reply(b"", 500) if len(job.api.requests) == 3 else one_row(request))
    assert "HTTP 500" in job.fails(**FOUR_WINDOWS, concurrency=1)
    run = job.site.json("runs", job.name)[0]["run"]
    assert job.results(run, "batch, attempt") == [(1, 1), (2, 1)]

    assert job.site.json("retry", run, "--wait")[0]["rows_written"] == 4
    assert job.results(run, "batch, attempt") == [(1, 1), (2, 1), (3, 2), (4, 1)]
    assert len(job.api.requests) == 5
    assert "it has succeeded" in job.site.run("retry", run, status=2).stderr


def test_retry_plans_again_where_the_snapshot_is_gone(job):
    job.source.run("CREATE TABLE t AS SELECT generate_series(1, 30) AS id")
    job.site.arm("read.done")
    run = job.start(table="t", batch_rows=10, concurrency=1)
    job.site.await_hit("read.done")
    job.site.run("cancel", run)
    job.source.run("SET lock_timeout = '20s'; ALTER TABLE t ADD more int DEFAULT 1")
    job.site.run("retry", run, "--wait")
    job.assert_copied()


def test_retry_can_lift_the_shrink_guard(job):
    job.api.serve([{"id": 1}])
    job.sync(source="api")
    job.api.serve([])
    job.fails()
    run = job.site.json("runs", job.name)[0]["run"]
    assert job.site.json("retry", run, "--wait", "--allow-shrink")[0]["rows_deleted"] == 1
    assert len(job.api.requests) == 2


def test_cancel_stops_the_reading_and_the_next_run_drops_what_was_staged(job):
    job.source.run("CREATE TABLE t AS SELECT 1000 AS seconds")
    run = job.start(query="SELECT seconds FROM t, pg_sleep(seconds)")
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    wait_for(lambda: job.source.value(sleeping))
    assert f"run {run} cancelled in" in job.site.run("cancel", run).stdout
    wait_for(lambda: not job.source.value(sleeping))
    assert job.state() == (None, False) and len(job.staging()) == 1

    job.source.run("UPDATE t SET seconds = 0")
    job.sync()
    wait_for(lambda: not job.staging())
    assert "a later run has taken its place" in job.site.run("retry", run, status=2).stderr


def peak_requests(job, expected, *runs):
    """Holds each request until `expected` are open, and a little longer, to let in any beyond that."""
    open_now, peak, full = [], [0], threading.Event()

    def answer(request):
        open_now.append(request)
        peak[0] = max(peak[0], len(open_now))
        if len(open_now) == expected:
            full.set()
        full.wait(30)
        job.api.closing.wait(0.3)
        open_now.pop()
        return one_row(request)
    job.api.serve(answer)
    for run in [start() for start in runs]:
        assert job.site.await_run(run)["state"] == "succeeded"
    return peak[0]


def test_a_collection_keeps_to_its_concurrency(job):
    assert peak_requests(job, 2, lambda: job.start(**FOUR_WINDOWS, concurrency=2)) == 2


def test_a_connection_keeps_to_its_concurrency_across_coordinators(own_job, site):
    site.start_coordinators(2)
    site.start_workers(2)
    own_job.connections["api"]["concurrency"] = 3
    own_job.others["other"] = {**FOUR_WINDOWS, "target": "warehouse"}
    assert peak_requests(own_job, 3, lambda: own_job.start(**FOUR_WINDOWS),
                         lambda: site.rpc("run.start", 1, collection="other")["run"]) == 3


@pytest.mark.slow
def test_one_slot_serves_two_coordinators_and_being_busy_costs_no_retry(own_job, site):
    site.start_coordinators(2)
    site.start_workers(slots=1)
    own_job.source.run("CREATE TABLE t AS SELECT generate_series(1, 100) AS id")
    own_job.others["other"] = {"source": "db", "table": "t", "batch_rows": 10, "retries": 0}
    runs = own_job.start(table="t", batch_rows=10), site.rpc("run.start", 1, collection="other")["run"]
    assert [site.await_run(run)["rows_written"] for run in runs] == [100, 100]


def test_a_run_waits_for_a_worker_but_not_for_ever(own_job, site):
    site.start_coordinators()
    assert "no worker with the postgres connector came" in own_job.fails(query="SELECT 1 AS id", timeout="300ms")
    run = own_job.start(timeout=None)
    assert site.rpc("run.get", run=run)["state"] == "queued"
    site.start_workers()
    assert site.await_run(run)["state"] == "succeeded"


def test_added_batches_are_merged_in_the_plans_order_by_the_connectors_own_hook(job):
    job.connections["tree"] = {"type": "tree"}
    assert job.counts(source="tree", key="same") == {"read": 6, "written": 1, "superseded": 5}
    assert job.checkpoint() == {"visited": "/a/aa/ab/b/ba/bb", "generation": 1}
    job.sync()
    assert job.target.run("SELECT node, generation FROM copy") == [("bb", 2)]


def test_a_connector_that_crashes_costs_one_attempt(job, tmp_path):
    job.connections["tree"] = {"type": "tree"}
    crash = tmp_path / "crash"
    crash.touch()
    assert job.fails(source="tree", crash_file=str(crash), concurrency=1, into={"mode": "append"}).endswith(
        "its slot process died (Killed)")
    crash.touch()
    assert [attempt for attempt, in job.results(job.sync(retries=1)["run"], "attempt")] == [2, 1, 1, 1, 1, 1]
