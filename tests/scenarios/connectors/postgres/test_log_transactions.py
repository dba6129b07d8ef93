"""`watermark: log`: transactions that are open, late or long, and runs that land only some of the log."""
import concurrent.futures
import contextlib

import pytest

from tests.harness.log import LARGE, rows_read
from tests.harness.postgres import Database
from tests.harness.waiting import wait_for

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT k, 0 FROM generate_series(1, 9) k"
TOUCH = "UPDATE t SET n = n + 1 WHERE id = 1"


def await_wait_for_writers(job):
    wait_for(lambda: job.source.value(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND application_name LIKE 'tidemark%' AND query ~ 'pg_prepared_xacts|pg_create_logical'"))


def test_a_transaction_lands_in_the_run_after_its_commit(either_job):
    job = either_job
    job.follow(PLAIN)
    writer = job.source.begin("UPDATE t SET n = 5 WHERE id = 2; SAVEPOINT s; INSERT INTO t VALUES (10, 0)")
    job.source.run("BEGIN; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (11, 0); PREPARE TRANSACTION 'kept'")
    job.source.run("BEGIN; DELETE FROM t WHERE id = 4; PREPARE TRANSACTION 'undone'")
    try:
        job.assert_follows(TOUCH, 1)
    finally:
        writer.run("COMMIT")
        job.source.run("COMMIT PREPARED 'kept'")
        job.source.run("ROLLBACK PREPARED 'undone'")
    job.assert_follows(None, 3)


def test_a_commit_that_has_not_waited_for_the_disk_lands(either_job):
    job = either_job
    job.follow(PLAIN)
    job.source.run("SET synchronous_commit = off")
    for _ in range(2):
        job.assert_follows(TOUCH, 1)


@contextlib.contextmanager
def logged_and_unseen(job, sql):
    """Commits `sql`, which then waits for a standby that does not exist, and is not visible until the block ends."""
    writer = Database(job.source.url)
    pid = writer.value("SELECT pg_backend_pid()")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        commit = pool.submit(writer.run, f"SET synchronous_commit = on; {sql}")
        try:
            wait_for(lambda: job.source.value("SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s",
                                              pid))
            yield
        finally:
            job.source.run("SELECT pg_cancel_backend(%s)", pid)
        commit.result()


@pytest.mark.slow
@pytest.mark.parametrize("is_set", [False, True], ids=["alone", "set"])
def test_a_commit_that_is_logged_and_not_yet_visible_is_overtaken(own_log_server, is_set):
    _, job = own_log_server(is_set, synchronous_standby_names="absent", synchronous_commit="local")
    job.follow("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL")
    with logged_and_unseen(job, "INSERT INTO t VALUES (1)"):
        job.assert_follows("INSERT INTO t VALUES (2)", 1)
        job.await_clean_up()
        job.assert_follows("INSERT INTO t VALUES (2)", 1)
    job.assert_follows(None, 1)
    job.assert_follows(None, 0)


@pytest.mark.slow
def test_the_first_run_waits_for_a_writer_that_began_before_the_publication(either_job):
    job = either_job
    job.source.run(PLAIN)
    writer = job.source.begin("INSERT INTO t VALUES (10, 0)")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        run = pool.submit(job.follow, "SELECT")
        await_wait_for_writers(job)
        writer.run("INSERT INTO t VALUES (11, 0); COMMIT")
        run.result()
    job.assert_follows(None, 0)


@pytest.mark.slow
@pytest.mark.parametrize("opening, ending", [("", "COMMIT"), ("; PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'")],
                         ids=["open", "prepared"])
def test_a_table_that_joins_a_set_loses_no_row_of_an_open_writer(log_job, opening, ending):
    job = log_job
    job.is_set = True
    job.follow(PLAIN, tables=["public.other"])
    writer = job.source.begin(f"INSERT INTO t VALUES (10, 0){opening}")
    run = job.start(tables=["public.*"])
    try:
        wait_for(lambda: "t" in job.published())
        await_wait_for_writers(job)
    finally:
        writer.run(ending)
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_follows(TOUCH, 1)


@pytest.mark.slow
def test_a_writer_that_keeps_the_slot_from_being_made_is_named(log_job):
    job = log_job
    job.source.run(PLAIN)
    writer = job.source.begin(TOUCH)
    pid = writer.value("SELECT pg_backend_pid()")
    assert f"the session {pid} (role app" in job.error(table="t", timeout="12s")
    assert job.slots() == []

    writer.run("COMMIT")
    assert job.counts(timeout=None)["read"] == 9


@pytest.mark.slow
def test_a_long_transaction_that_sends_nothing_outlasts_the_sources_statement_timeout(either_job):
    job = either_job
    job.follow(f"{PLAIN}; CREATE SCHEMA apart; CREATE TABLE apart.t (n int)")
    job.source.run(f"ALTER DATABASE {job.source.name} SET statement_timeout = '200ms'")
    job.source.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                   "WHERE datname = current_database() AND pid <> pg_backend_pid() AND state = 'idle'")
    job.assert_follows(f"INSERT INTO apart.t SELECT generate_series(1, 500000); {TOUCH}", 1)


def test_a_paused_table_is_read_whole_only_if_it_has_missed_changes(log_job):
    job = log_job
    job.is_set = True
    job.follow(f"{PLAIN}; CREATE TABLE quiet (id int PRIMARY KEY); INSERT INTO quiet VALUES (1)")
    for table in "t", "quiet":
        job.site.run("pause", f"{job.name}.{table}")
    job.source.run(f"{TOUCH}; DELETE FROM t WHERE id = 2; DELETE FROM other WHERE id = 2")
    assert rows_read(job.sync()) == {"other": 0}

    for table in "t", "quiet":
        job.site.run("resume", f"{job.name}.{table}")
    assert rows_read(job.sync()) == {"t": 8}
    job.assert_follows(TOUCH, 1)


@pytest.mark.slow
def test_a_sets_table_that_has_run_by_itself_gets_no_change_twice(log_job):
    job = log_job
    job.is_set = True
    job.follow("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)")
    job.source.run("INSERT INTO t VALUES (2)")
    job.site.run("run", f"{job.name}.t", "--wait")
    job.assert_same("t")
    assert len(job.slots()) == 1

    job.assert_reads_whole("INSERT INTO t VALUES (3)", "from now on")
    job.assert_follows("INSERT INTO t VALUES (4)", 1)


BACKLOG_MEETS = {
    "new_column": "ALTER TABLE t ADD extra int DEFAULT 7",
    "truncate": "TRUNCATE t",
    "large_value": "UPDATE t SET n = 1 WHERE id = 1",
    "label": "ALTER TYPE mood ADD VALUE 'clam'; UPDATE t SET mood = 'clam' WHERE id = 2; "
             "ALTER TYPE mood RENAME VALUE 'clam' TO 'calm'",
    "polled_table": "CREATE TABLE bare AS SELECT count(*) FROM t",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BACKLOG_MEETS)
def test_a_backlog_that_is_cut_meets_what_needs_the_table_itself(either_job, name):
    job = either_job
    job.follow("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, n int, body text, mood mood); "
               f"INSERT INTO t VALUES (1, 0, {LARGE.format(seed=0)}), (2, 0, '')", log_bytes_per_run=30_000)
    for first in range(100, 900, 100):
        job.source.run("INSERT INTO t (id) SELECT generate_series(%s, %s + 99)", first, first)
        if first == 600:
            for statement in BACKLOG_MEETS[name].split("; "):
                job.source.run(statement)

    job.sync(allow_shrink=True)
    job.assert_same("t", *["bare"] * (job.is_set and name == "polled_table"))
    assert job.catch_up("DELETE FROM t WHERE id = 800", log_bytes_per_run=None)[0] == 0
