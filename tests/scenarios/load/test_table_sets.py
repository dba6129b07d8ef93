"""A collection with `tables`: one run, one snapshot and one transaction for many tables."""
import contextlib
import signal

import pytest

from tests.harness.site import send

TABLES = """CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a SELECT g, 0 FROM generate_series(1, 20) g;
            CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;
            CREATE TABLE keyless AS TABLE a;"""
NAMES = "a", "b", "keyless"


@pytest.fixture
def app(job):
    job.source.run(TABLES)
    job.settings.update(tables=["public.*"], watermark="xmin")
    return job


def rows_read(run):
    """Of each table that the run did not leave out."""
    return {table["target_table"].removeprefix("public."): table["rows_read"] for table in run["tables"]}


def assert_copied(job, names=NAMES):
    for name in names:
        assert job.target.contents(name) == job.source.contents(name), name


def failure(job, status=1, **settings):
    job.write(**settings)
    job.site.run("sync", job.name, status=status)
    return job.site.database.value("SELECT error FROM tidemark.run WHERE collection = %s ORDER BY id DESC LIMIT 1",
                                   job.name)


def test_one_run_follows_every_kind_of_change_and_leaves_the_other_tables_out(app):
    run = app.sync()
    assert (rows_read(run), run["batches"], run["rows_written"]) == ({"a": 20, "b": 20, "keyless": 20}, 1, 60)
    assert app.site.database.value("SELECT count(*) FROM tidemark.run WHERE collection LIKE %s", f"{app.name}.%") == 0
    assert rows_read(app.sync()) == {}

    for change, changed in [("UPDATE a SET n = 1 WHERE id = 1", {"a"}),
                            ("DELETE FROM b WHERE id = 2; DELETE FROM keyless WHERE id = 2", {"b", "keyless"}),
                            ("UPDATE a SET id = 100 WHERE id = 3", {"a"}),
                            ("ALTER TABLE a ADD m int DEFAULT 5; ALTER TABLE b ADD m int DEFAULT 6", {"a", "b"}),
                            ("TRUNCATE keyless", {"keyless"})]:
        app.source.run(change)
        assert set(rows_read(app.sync())) >= changed
        assert_copied(app)

    for damage in "UPDATE a SET n = 9 WHERE id = 5", "DELETE FROM b WHERE id = 5", "DROP TABLE a":
        app.target.run(damage)
        assert len(app.sync()["notices"]) == 1
        assert_copied(app)
    assert not app.staging() and not app.target.run("TABLE tidemark_load.set_part")


def test_a_table_with_no_change_waits_for_no_lock_in_the_target(app):
    app.sync()
    app.source.run("UPDATE b SET n = 1")
    with contextlib.closing(app.target.begin("LOCK a")):
        run = app.sync()
    assert rows_read(run) == {"b": 20}
    assert run["notices"] == ["Another session has public.a locked, so it was not checked for others' changes."]


def test_all_batches_read_one_snapshot_and_land_together(app):
    app.source.run("INSERT INTO b SELECT g, 0 FROM generate_series(21, 5000) g")
    before = {name: app.source.contents(name) for name in NAMES}
    app.site.arm("read.begun")
    run = app.start(batch_rows=1000)
    reader = app.site.await_hit("read.begun")
    app.source.run("UPDATE a SET n = 1; UPDATE b SET n = 1; DELETE FROM keyless")

    app.site.arm("publish.applied")
    send(reader, signal.SIGCONT)
    publisher = app.site.await_hit("publish.applied")
    assert not any(app.target.has(name) for name in NAMES)
    send(publisher, signal.SIGCONT)
    assert app.site.await_run(run)["batches"] > 2
    assert {name: app.target.contents(name) for name in NAMES} == before


def test_a_table_that_is_emptied_after_the_snapshot_makes_the_run_plan_again(app):
    app.site.arm("read.begun")
    run = app.start()
    reader = app.site.await_hit("read.begun")
    app.source.run("TRUNCATE b; INSERT INTO b VALUES (1, 1); UPDATE a SET n = 1")
    send(reader, signal.SIGCONT)
    assert app.site.await_run(run)["state"] == "succeeded"
    assert_copied(app)


@pytest.mark.parametrize("land", ["together", "each"])
def test_a_crash_between_landing_and_recording_doubles_nothing(app, land):
    app.sync(land=land, retries=2, tables=["a", "b"], into={"mode": "append"})
    app.source.run("INSERT INTO a VALUES (21, 0)")
    app.site.arm("set.landed")
    run = app.start()
    send(app.site.await_hit("set.landed"), signal.SIGKILL)
    ended = app.site.await_run(run)
    assert (ended["state"], ended["rows_written"]) == ("succeeded", 1)
    assert rows_read(app.sync()) == {}
    assert_copied(app, "ab")


@pytest.mark.parametrize("bad, status", [("ALTER TABLE b ADD CHECK (n = 0)", 1),
                                         ("ALTER TABLE b RENAME TO c; CREATE VIEW b AS TABLE c", 2)])
def test_a_bad_table_holds_up_all_others_or_with_land_each_none(app, bad, status):
    app.sync()
    app.target.run(bad)
    app.source.run("UPDATE a SET n = 1; UPDATE b SET n = 1; UPDATE keyless SET n = 1")
    assert failure(app, status).startswith(f"{app.name}.b: ")
    assert app.target.value("SELECT sum(n) FROM a") == 0

    assert failure(app, land="each").startswith(f"1 table did not land, and the others did. {app.name}.b: ")
    assert_copied(app, ["a", "keyless"])
    app.target.run("DROP TABLE IF EXISTS c CASCADE; DROP TABLE IF EXISTS b")
    assert rows_read(app.sync()) == {"b": 20}
    assert_copied(app)


def test_one_table_runs_by_its_name_but_never_beside_its_set(app):
    app.sync()
    app.source.run("UPDATE a SET n = 1; UPDATE b SET n = 1")
    [alone] = app.site.json("run", f"{app.name}.a", "--wait")
    assert alone["rows_written"] == 20 and app.target.value("SELECT sum(n) FROM b") == 0

    app.site.arm("read.begun")
    run = app.start()
    reader = app.site.await_hit("read.begun")
    assert f'the lease on "{app.name}" is held' in app.site.run("run", f"{app.name}.a", status=3).stderr
    send(reader, signal.SIGCONT)
    assert app.site.await_run(run)["rows_written"] == 20
    assert_copied(app)


def test_a_new_table_is_picked_up_and_one_that_has_gone_keeps_its_history(own_job):
    job = own_job
    job.source.run("""CREATE SCHEMA sales; CREATE TABLE sales.a (id int PRIMARY KEY, card text); CREATE TABLE t ();
                      INSERT INTO sales.a VALUES (1, 'secret')""")
    assert rows_read(job.sync(tables=["sales.*"], watermark="xmin", exclude="card", into={"schema": "shop"})) == \
        {"shop.a": 1}
    job.source.run('CREATE TABLE sales."B" AS SELECT 7 AS id, 0 AS card; DROP TABLE sales.a')
    run = job.sync()
    assert rows_read(run) == {"shop.B": 1} and job.target.run("TABLE shop.a") == [(1,)]
    assert run["notices"] == [f"{job.name}.a: The table has left the source, or no longer matches. Its copy and its "
                              "history stay."]
    assert job.site.database.value("SELECT count(*) FROM tidemark.checkpoint WHERE collection = %s", f"{job.name}.a")


def test_a_late_commit_is_found_by_a_watermark_scan(app):
    app.sync(tables=["a"], watermark="n", scan="watermark", into={"missing": "keep"})
    with contextlib.closing(app.source.begin("INSERT INTO a VALUES (21, 1)")) as late:
        app.source.run("INSERT INTO a VALUES (22, 2)")
        app.sync()
        late.run("COMMIT")
    app.sync()
    assert_copied(app, "a")


@pytest.mark.slow
def test_a_large_table_is_left_out_only_after_a_scan_whatever_the_statistics_say(app):
    app.source.run("INSERT INTO a SELECT g, 0 FROM generate_series(21, 110000) g; SELECT pg_stat_force_next_flush()")
    app.sync(tables=["a"])
    assert app.site.database.value("SELECT value #> '{outline,writes}' FROM tidemark.checkpoint WHERE collection = %s",
                                   f"{app.name}.a") == 110000
    assert rows_read(app.sync()) == {}

    # A session reports its statistics only while it is in no transaction.
    for ending in "BEGIN", "COMMIT; SELECT pg_stat_force_next_flush()":
        app.source.run(f"UPDATE a SET n = n + 1 WHERE id = 1; COMMIT; {ending}")
        assert app.sync()["rows_written"] == 1
