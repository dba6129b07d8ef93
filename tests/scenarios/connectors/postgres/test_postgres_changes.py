"""Incremental reads of PostgreSQL miss no row and double none."""
import os
import random
import signal
import threading

import pytest

from tests.harness.site import send

TABLE = """CREATE TABLE t (id int PRIMARY KEY, note text, stamp timestamptz DEFAULT clock_timestamp());
           CREATE VIEW v AS TABLE t;"""
TEN = "'2024-01-01 10:00:00+00'"
NO_LOOKBACK = {"lookback": "0"}
WAYS = {"table": {"table": "t"},
        "scan": {"table": "t", "scan": "watermark", "window": NO_LOOKBACK},
        "view": {"table": "v", "key": "id", "window": NO_LOOKBACK}}


@pytest.fixture(params=WAYS)
def stamped(request, job):
    """A job for each way of finding changes. With no lookback, that way alone is on trial."""
    job.source.run(TABLE)
    job.write(watermark="stamp", **WAYS[request.param])
    return job


def test_a_row_that_ties_with_the_checkpoint_arrives(stamped):
    stamped.source.run(f"INSERT INTO t VALUES (7, '', {TEN})")
    stamped.sync()
    stamped.source.run(f"INSERT INTO t VALUES (3, '', {TEN})")
    assert stamped.counts()["written"] == 1
    stamped.assert_copied()


def test_a_transaction_that_commits_runs_later_arrives(stamped):
    stamped.source.run("INSERT INTO t VALUES (40)")
    stamped.sync()
    late = stamped.source.begin("SAVEPOINT s; INSERT INTO t VALUES (41); RELEASE s")
    for id in 42, 43, 44:
        stamped.source.run("INSERT INTO t VALUES (%s)", id)
        assert stamped.counts()["written"] == 1
    late.run("COMMIT")
    assert stamped.counts()["written"] == 1
    stamped.assert_copied()


def test_a_transaction_that_began_before_the_first_run_and_writes_after_it_arrives(stamped):
    late = stamped.source.begin()
    stamped.source.run("INSERT INTO t VALUES (2)")
    stamped.sync()
    late.run("INSERT INTO t VALUES (1, '', now()); COMMIT")
    stamped.sync()
    stamped.assert_copied()


@pytest.mark.slow_after_first
def test_a_transaction_that_is_prepared_between_runs_arrives(stamped):
    stamped.source.run("INSERT INTO t VALUES (1)")
    stamped.sync()
    late = stamped.source.begin("INSERT INTO t VALUES (2)")
    stamped.source.run("INSERT INTO t VALUES (3)")
    stamped.sync()
    late.run("PREPARE TRANSACTION 'late'")
    try:
        stamped.source.run("INSERT INTO t VALUES (4)")
        stamped.sync()
    finally:
        late.run("COMMIT PREPARED 'late'")
    stamped.sync()
    stamped.assert_copied()


def test_null_and_future_stamps_load_and_do_not_hide_other_rows(stamped):
    stamped.source.run(f"INSERT INTO t VALUES (1, '', {TEN}), (2, '', '2099-01-01')")
    assert "has stamp in the future (2099-01-01" in stamped.sync()["notices"][0]
    assert stamped.source.value("SELECT %s < clock_timestamp()", stamped.checkpoint()["watermark"]["stamp"])
    stamped.source.run("INSERT INTO t VALUES (3, '', DEFAULT), (9, '', NULL), (10, '', 'infinity')")
    assert stamped.counts()["written"] == 3
    stamped.source.run("INSERT INTO t VALUES (4)")
    assert stamped.counts()["written"] == 1
    stamped.assert_copied()


def test_a_row_that_changes_after_its_batch_was_read_arrives_next_time(stamped):
    stamped.source.run("INSERT INTO t SELECT generate_series(1, 200)")
    stamped.site.arm("read.done")
    run = stamped.start(batch_rows=100, concurrency=1)
    slot = stamped.site.await_hit("read.done")
    for id in 1, 200:
        stamped.source.run("UPDATE t SET note = 'new', stamp = DEFAULT WHERE id = %s", id)
    send(slot, signal.SIGCONT)
    stamped.site.await_run(run)
    assert stamped.counts()["written"] == 2
    stamped.assert_copied()


def test_the_checkpoint_is_the_greatest_number_and_not_the_last(job):
    job.source.run("CREATE TABLE t (n bigint PRIMARY KEY); INSERT INTO t VALUES (9), (100), (20)")
    run = job.sync(table="t", watermark="n", batch_rows=1)
    assert job.results(run["run"], "accumulator->'watermark'->>'n'") == [("9",), ("100",), ("20",)]
    assert job.checkpoint()["watermark"] == {"n": 100}


@pytest.mark.parametrize("watermark", ["stamp", "xmin", ["stamp", "id"]])
def test_a_table_gives_only_its_changed_rows_whatever_their_stamps(job, watermark):
    job.source.run(TABLE + "INSERT INTO t SELECT generate_series(1, 500)")
    job.sync(table="t", watermark=watermark)
    assert job.counts() == {}
    job.source.run("UPDATE t SET note = 'unstamped' WHERE id = 5; INSERT INTO t VALUES (0, 'backdated', '1999-01-01')")
    assert job.counts() == {"read": 2, "written": 2}
    job.assert_copied()


@pytest.mark.parametrize("relation, watermark", [("t", "stamp"), ("t", "xmin"), ("v", "stamp")])
def test_with_no_key_equal_rows_are_neither_lost_nor_doubled(job, relation, watermark):
    job.source.run(f"CREATE TABLE t AS SELECT n % 2 AS n, {TEN}::timestamptz AS stamp FROM generate_series(1, 500) n;"
                   "INSERT INTO t VALUES (1, NULL); CREATE VIEW v AS TABLE t")
    assert job.counts(table=relation, watermark=watermark, batch_rows=200)["written"] == 501
    assert "written" not in job.counts()
    job.source.run(f"INSERT INTO t VALUES (1, {TEN}), (1, {TEN}), (1, NULL)")
    assert job.counts()["written"] == 3
    assert "written" not in job.counts("--full")
    job.assert_copied()


def test_a_sequence_behind_a_view_misses_no_late_commit(job):
    job.source.run("CREATE TABLE t (id serial); CREATE VIEW v AS TABLE t")
    job.sync(table="v", watermark="id")
    job.source.run("INSERT INTO t SELECT FROM generate_series(1, 40)")
    job.sync()
    late = job.source.begin("INSERT INTO t DEFAULT VALUES")
    job.source.run("INSERT INTO t DEFAULT VALUES")
    job.sync()
    late.run("COMMIT")
    assert job.counts() == {"read": 3, "written": 1, "unchanged": 2}
    job.assert_copied()


def test_the_default_lookback_finds_a_stamp_that_an_application_set_early(job):
    job.source.run(TABLE + f"INSERT INTO t VALUES (1, '', {TEN}), (2, '', '2020-01-01')")
    job.sync(table="v", key="id", watermark="stamp")
    job.source.run("INSERT INTO t VALUES (3, '', '2024-01-01 09:55+00')")
    assert job.counts() == {"read": 2, "written": 1, "unchanged": 1}


def test_local_times_that_go_back_an_hour_are_not_missed(job):
    job.source.run("CREATE TABLE t (id int, stamp timestamp); CREATE VIEW v AS TABLE t;"
                   "INSERT INTO t VALUES (1, now() AT TIME ZONE 'America/New_York')")
    job.sync(table="v", key="id", watermark="stamp")
    job.source.run("INSERT INTO t SELECT 2, stamp - interval '1h' FROM t")
    job.sync()
    job.assert_copied()


def test_a_scan_refuses_a_watermark_whose_order_is_in_doubt(job):
    job.source.run(TABLE)
    assert "which is text. Cast it" in job.fails(table="v", watermark="note", status=2)
    assert "is xmin, which needs a table" in job.fails(watermark="xmin", status=2)


@pytest.mark.parametrize("scan", ["xmin", "watermark"])
def test_an_attached_partition_brings_its_old_rows(job, scan):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE old (id int NOT NULL);"
                   "CREATE TABLE new PARTITION OF t FOR VALUES FROM (10) TO (20);"
                   "INSERT INTO old VALUES (1); INSERT INTO t VALUES (10)")
    job.sync(table="t", watermark="id", scan=scan)
    job.source.run("ALTER TABLE t ATTACH PARTITION old FOR VALUES FROM (0) TO (10)")
    ties = {"xmin": {}, "watermark": {"read": 2, "unchanged": 1}}
    assert job.counts() == {"read": 1, "written": 1, **ties[scan]}
    job.assert_copied()

    job.source.run("BEGIN; CREATE TABLE older (LIKE t); INSERT INTO older VALUES (-1);"
                   "ALTER TABLE t ATTACH PARTITION older FOR VALUES FROM (-10) TO (0); COMMIT")
    assert job.counts()["written"] == 1


@pytest.mark.parametrize("change", ["ALTER TABLE t ADD tier text DEFAULT 'basic'",
                                    "ALTER TABLE t RENAME TO gone; ALTER TABLE spare RENAME TO t"])
def test_a_change_that_leaves_no_trace_in_the_rows_is_read_in_full(job, change):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE spare (LIKE t INCLUDING ALL);"
                   "INSERT INTO t VALUES (1, 1); INSERT INTO spare VALUES (1, 2)")
    job.sync(table="t", watermark="id")
    job.source.run(change)
    assert job.sync()["notices"] == ["The source's server, table or columns have changed, so all rows were read."]
    job.assert_copied()


def write_at_random(source, seed, stop):
    chance = random.Random(seed)
    session = source.begin()
    for id in range(seed * 10**6, (seed + 1) * 10**6):
        session.run("INSERT INTO t VALUES (%s, '', now())", id)
        session.run("UPDATE t SET note = %s, stamp = now() WHERE id = %s", str(id), id - chance.randrange(20))
        if stop.wait(chance.choice([0.002] * 20 + [0.6])):
            break
        session.run("COMMIT; BEGIN")
    session.run("COMMIT")


@pytest.mark.slow_after_first
def test_runs_beside_busy_writers_end_with_an_exact_copy(stamped):
    stop = threading.Event()
    writers = [threading.Thread(target=write_at_random, args=(stamped.source, seed, stop)) for seed in (1, 2, 3)]
    for writer in writers:
        writer.start()
    try:
        for _ in range(6):
            stamped.sync(batch_rows=40)
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    stamped.sync()
    stamped.assert_copied()


def test_a_column_that_is_dropped_and_added_again_is_read_in_full(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'old')")
    job.sync(table="t", watermark="xmin")
    job.source.run("ALTER TABLE t DROP note, ADD note text DEFAULT 'new'")
    job.sync()
    job.assert_copied()


def test_an_enum_label_that_is_renamed_is_read_in_full_and_one_that_is_added_is_not(job):
    job.source.run("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int PRIMARY KEY, moods mood[]);"
                   "INSERT INTO t VALUES (1, '{sad}')")
    job.sync(table="t", watermark="xmin")
    job.source.run("ALTER TYPE mood ADD VALUE 'glad'")
    assert job.counts() == {}
    job.source.run("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
    job.sync()
    job.assert_copied()


def test_a_dropped_enum_column_costs_only_one_complete_read(job):
    job.source.run("CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN code AS text;"
                   "CREATE TABLE t (id int PRIMARY KEY, code code, mood mood); INSERT INTO t VALUES (1, 'a', 'sad')")
    job.sync(table="t", watermark="xmin")
    job.source.run("ALTER TABLE t DROP mood")
    assert job.sync()["rows_read"] == 1
    assert job.counts() == {}


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_unix_time_in_the_future_does_not_hide_other_rows(job, scale):
    job.source.run(f"CREATE TABLE t (id int, at bigint); INSERT INTO t VALUES (1, 4102444800 * {scale})")
    assert "looks like a Unix time" in job.sync(query="TABLE t", key="id", watermark="at")["notices"][0]
    job.source.run(f"INSERT INTO t VALUES (2, (extract(epoch FROM now()) - 60) * {scale})")
    job.sync()
    job.assert_copied()


def test_a_transaction_that_commits_between_plan_and_read_is_seen_whole(own_job):
    job, site = own_job, own_job.site
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, amount int); INSERT INTO t VALUES (1, 0), (2, 0)")
    site.start_coordinators()
    site.start_workers()
    late = job.source.begin("UPDATE t SET amount = 2 * id - 3")
    job.source.run("INSERT INTO t VALUES (3, 0)")
    job.sync(table="t", watermark="xmin")
    site.arm("read")
    run = job.start()
    reader = site.await_hit("read")
    late.run("COMMIT; UPDATE t SET amount = amount WHERE id = 1")
    os.kill(reader, signal.SIGCONT)
    site.await_run(run)
    job.assert_copied()


def define_label(text):
    return f"CREATE OR REPLACE FUNCTION label(n int) RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN '{text}'; END$$;"


def test_a_change_at_any_depth_under_a_view_is_read_in_full(job):
    job.source.run(define_label("old") + """
        CREATE FUNCTION outer_label(n int) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN label(n); END';
        CREATE TABLE t (id int, n int) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1, 9);
        CREATE TABLE two (LIKE t); INSERT INTO t VALUES (1, 1), (9, 9); INSERT INTO two VALUES (2, 2);
        CREATE VIEW low AS SELECT id, n, outer_label(n) FROM t; CREATE VIEW v AS TABLE low""")
    job.sync(table="v", key="id", watermark="id")
    for change in ("CREATE OR REPLACE VIEW low AS SELECT id, -n AS n, outer_label(n) FROM t",
                   define_label("new"),
                   "ALTER TABLE t ATTACH PARTITION two FOR VALUES IN (2)"):
        job.source.run(change)
        assert job.sync()["notices"][0].endswith("so all rows were read.")
        job.assert_copied("v")

    job.source.run("CREATE TABLE three PARTITION OF t FOR VALUES IN (3)")
    job.source.run("VACUUM FULL t")
    assert job.counts() == {"read": 1, "unchanged": 1}


@pytest.mark.parametrize("settings", [{"table": "t"}, {"query": "TABLE t", "key": "id"}], ids=["xmin", "watermark"])
def test_values_that_change_without_an_update_arrive(job, settings):
    job.source.run("""CREATE TYPE pair AS (a int, b int); CREATE TABLE t (id int PRIMARY KEY, n int, p pair);
                      INSERT INTO t VALUES (1, 1, '(1,1)'), (2, 2, '(2,2)')""")
    job.sync(watermark="id", **settings)
    for change in ("ALTER TABLE t ALTER n TYPE int USING n * 100",
                   "ALTER TYPE pair DROP ATTRIBUTE b, ADD ATTRIBUTE b int"):
        job.source.run(change)
        job.sync()
        job.assert_copied()


def test_a_column_of_object_names_follows_a_rename(job):
    job.source.run("CREATE TABLE named (); CREATE TABLE t (id int PRIMARY KEY, name regclass);"
                   "INSERT INTO t VALUES (1, 'named')")
    job.sync(table="t", watermark="xmin")
    job.source.run("ALTER TABLE named RENAME TO renamed")
    job.sync()
    job.assert_copied()


def test_a_partition_that_is_altered_while_detached_is_read_again(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY LIST (id);"
                   "CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;"
                   "INSERT INTO t VALUES (1, 1), (2, 2)")
    job.sync(table="t", watermark="xmin")
    job.source.run("ALTER TABLE t DETACH PARTITION one; ALTER TABLE one DROP n, ADD n int DEFAULT 7;"
                   "ALTER TABLE t ATTACH PARTITION one FOR VALUES IN (1)")
    assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied()
