"""Kills and freezes a worker and a coordinator at every step of a run.

Whatever happens, the run lands exactly once, readers see all of it or none, the checkpoint is never
ahead of the rows, and a frozen process that wakes up afterwards changes nothing.
"""
import signal

import pytest

from tests.chaos.campaign import campaign
from tests.harness.job import Job
from tests.harness.postgres import Database, Server
from tests.harness.site import PROGRAM, Site, process_state, send
from tests.harness.steps import COORDINATOR_STEPS, WORKER_STEPS
from tests.harness.waiting import wait_for

LEASE = "2s"
FILL = "INSERT INTO t SELECT n, 'first' FROM generate_series(1, 60) n"


class Trial:
    """A job with a run to come, and what the target must hold before and after it."""

    def __init__(self, job, kind):
        self.job, self.site = job, job.site
        job.write(table="t", batch_rows=20, retries=5)
        getattr(self, kind)()
        self.before = job.state()

    def first_load(self):
        """Staging becomes the table."""
        self.job.source.run(f"CREATE TABLE t (id int PRIMARY KEY, note text); {FILL}")
        self.job.write(watermark="id")
        self.expected = self.job.source.contents("t")

    def merge(self):
        self.first_load()
        self.settle_down(self.job.sync())
        self.job.source.run("UPDATE t SET note = 'second' WHERE id > 20; INSERT INTO t SELECT generate_series(61, 80)")
        self.expected = self.job.source.contents("t")

    def append(self):
        """Into the local database, and with nothing but the receipt to keep it from landing twice."""
        self.job.target = self.site.database
        self.job.source.run(f"CREATE TABLE t (id int, note text); {FILL}")
        self.settle_down(self.job.sync(target="local", into={"mode": "append"}))
        self.expected = sorted(self.job.source.contents("t") * 2)

    def settle_down(self, run):
        wait_for(lambda: not self.job.staging())

    def start_until(self, step):
        self.site.arm(step)
        self.run = self.job.start()
        pid = self.site.await_hit(step)
        checkpoint, rows = self.job.checkpoint(), self.job.state()[1]
        assert rows in (self.before[1], self.expected)
        assert checkpoint == self.before[0] or rows == self.expected
        return pid

    def assert_landed_once(self):
        run = self.site.await_run(self.run)
        assert run["state"] == "succeeded", run["error"]
        assert self.job.target.contents("copy") == self.expected
        database = self.site.database
        assert database.value("SELECT count(*) FROM tidemark.checkpoint_history WHERE run_id = %s", self.run) == \
            ("watermark" in self.job.settings)
        assert database.value("SELECT count(holder) FROM tidemark.lease") == 0
        assert run["rows_read"] == sum(rows for rows, in self.job.results(self.run)) == 60

    def assert_next_run_is_clean(self):
        """It is not blocked, and it clears away whatever the fault left."""
        run = self.job.sync()
        assert not run["notices"]
        if "watermark" in self.job.settings:
            assert run["rows_read"] == 0
        else:
            self.expected = sorted(self.expected + self.job.source.contents("t"))
        assert self.job.target.contents("copy") == self.expected
        self.settle_down(run)


@pytest.mark.slow
def test_a_short_campaign_of_random_faults(tmp_path):
    outcome = campaign(tmp_path, PROGRAM, seed=1, count=20)
    assert sum(outcome["faults"].values()) == 20 and outcome["runs"]["succeeded"] >= 16 and outcome["checks"]


def case(step, fault, kind):
    """Only a merge that is cut short in its read or at its commit is part of `make test`."""
    is_quick = kind == "merge" and step in ("read", "read.done", "publish.applied", "committing")
    return pytest.param(step, fault, kind, marks=[] if is_quick else pytest.mark.slow)


def cases(steps, decisive):
    """Every step meets both faults. The kinds of load take turns, and all meet the decisive steps."""
    kinds = ["first_load", "merge", "append"]
    return [case(step, fault, kind) for i, step in enumerate(steps) for j, fault in enumerate(["kill", "freeze"])
            for kind in (kinds if step in decisive else [kinds[(i + j) % 3]])]


@pytest.mark.parametrize("step, fault, kind", cases(WORKER_STEPS, ["publish", "publish.applied", "publish.done"]))
def test_a_worker_fails(own_job, site, step, fault, kind):
    site.start_coordinators(lease=LEASE)
    site.start_workers(2, slots=2)
    trial = Trial(own_job, kind)
    slot = trial.start_until(step)
    worker = site.owner_of(slot)
    worker.signal_all(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
    trial.assert_landed_once()

    if fault == "freeze":
        # The slot wakes before its supervisor can kill it, and carries its stale order through.
        if not step.endswith(".done"):
            done = step.split(".")[0] + ".done"
            wait_for(lambda: step == "clean_up" or not own_job.staging())
            site.arm(done)
            send(slot, signal.SIGCONT)
            while (stopped := site.await_hit(done)) != slot:
                send(stopped, signal.SIGCONT)
        worker.signal_all(signal.SIGCONT)
        trial.assert_landed_once()
    trial.assert_next_run_is_clean()


@pytest.mark.parametrize("step, fault, kind", cases(COORDINATOR_STEPS, ["committing"]))
def test_a_coordinator_fails(own_job, site, step, fault, kind):
    first, second = site.start_coordinators(2, lease=LEASE)
    site.start_workers(2, slots=2)
    trial = Trial(own_job, kind)
    assert trial.start_until(step) == first.pid
    finished = own_job.results(trial.run, "batch, attempt, finished_at")
    if fault == "kill":
        first.kill()
    trial.assert_landed_once()
    assert set(finished) <= set(own_job.results(trial.run, "batch, attempt, finished_at"))

    if fault == "freeze":
        first.send_signal(signal.SIGCONT)
        first.await_output("has passed on|succeeded(.|\n)*succeeded" if kind != "first_load" else "passed on|succeeded")
        trial.assert_landed_once()
    trial.assert_next_run_is_clean()


def test_a_stale_attempt_that_commits_its_rows_before_the_publish_leaves_no_trace(own_job, site):
    site.start_coordinators(lease=LEASE)
    site.start_workers(2, slots=1)
    trial = Trial(own_job, "first_load")
    own_job.write(batch_rows=1000)
    stale = trial.start_until("read.done")
    site.arm("publish")
    site.owner_of(stale).signal_all(signal.SIGSTOP)
    publisher = site.await_hit("publish")
    assert own_job.target.run(f"SELECT _tidemark_attempt, count(*) FROM tidemark_load.{own_job.staging()[0]} "
                              "GROUP BY 1 ORDER BY 1") == [(1, 60), (2, 60)]
    site.owner_of(stale).signal_all(signal.SIGCONT)
    send(publisher, signal.SIGCONT)
    trial.assert_landed_once()
    assert own_job.results(trial.run, "batch, attempt") == [(1, 2)]


def test_a_stale_publisher_cannot_land_a_run_that_was_cancelled(own_job, site):
    site.start_coordinators(lease=LEASE)
    site.start_workers(2, slots=1)
    trial = Trial(own_job, "append")
    stale = trial.start_until("publish")
    site.owner_of(stale).signal_all(signal.SIGSTOP)
    assert site.json("cancel", trial.run)[0]["state"] == "cancelled"
    site.arm("publish.done")
    send(stale, signal.SIGCONT)
    site.await_hit("publish.done")
    assert own_job.state() == trial.before


def test_a_run_that_has_published_cannot_be_cancelled(own_job, site):
    site.start_coordinators()
    site.start_workers()
    trial = Trial(own_job, "merge")
    trial.start_until("publish.done")
    assert site.json("cancel", trial.run, status=1)[0]["state"] == "succeeded"
    trial.assert_landed_once()


def test_a_slot_that_hangs_under_a_healthy_worker_meets_its_deadline(own_job, site):
    site.start_coordinators()
    site.start_workers()
    trial = Trial(own_job, "first_load")
    own_job.write(timeout="3s")
    slot = trial.start_until("read.begun")
    trial.assert_landed_once()
    assert process_state(slot) is None
    assert "the read task passed its deadline of 3s" in site.logs()


def test_a_frozen_reader_does_not_block_the_source_after_the_run(own_job, site):
    site.start_coordinators(lease=LEASE)
    site.start_workers(2)
    trial = Trial(own_job, "first_load")
    site.owner_of(trial.start_until("read.begun")).signal_all(signal.SIGSTOP)
    trial.assert_landed_once()
    own_job.source.run("SET lock_timeout = '20s'; ALTER TABLE t ADD more int")
    assert "more" in own_job.source.types("t")


def test_a_worker_that_dies_on_the_last_attempt_frees_the_collection_and_a_slow_one_keeps_it(own_job, site):
    site.start_coordinators(lease=LEASE)
    site.start_workers(2)
    own_job.write(query="SELECT 1 AS id FROM pg_sleep(5)")
    site.arm("read")
    run = own_job.start()
    site.owner_of(site.await_hit("read")).signal_all(signal.SIGKILL)
    assert "stopped answering" in site.await_run(run)["error"]
    assert own_job.results(own_job.sync()["run"], "attempt") == [(1,)]


def test_a_run_whose_whole_cluster_died_after_publishing_is_settled_by_the_next(own_job, site):
    coordinator, = site.start_coordinators(lease=LEASE)
    worker, = site.start_workers()
    trial = Trial(own_job, "merge")
    trial.start_until("publish.done")
    for process in coordinator, worker:
        process.signal_all(signal.SIGKILL)
    del site.env["TIDEMARK_URL"]
    wait_for(lambda: site.database.value("SELECT expires_at < now() FROM tidemark.lease"))
    trial.assert_next_run_is_clean()
    trial.assert_landed_once()


@pytest.mark.slow_after_first
@pytest.mark.parametrize("step", ["read.begun", "publish.applied", "publish.done"])
def test_postgresql_crashes(tmp_path, new_database, api, step):
    with Server() as server, Site(tmp_path, server.create_database()) as site:
        site.start_coordinators()
        site.start_workers()
        trial = Trial(Job(site, new_database(), new_database(), api), "append")
        slot = trial.start_until(step)
        server.crash()
        send(slot, signal.SIGCONT)
        site.coordinators[0].await_output("cannot renew leases")
        server.start()
        site.database = trial.job.target = Database(site.database.url)
        trial.assert_landed_once()
