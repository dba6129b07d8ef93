"""`watermark: log`, for a table and for a table set."""
import random

import pytest

from tests.harness.waiting import wait_for

# Too long to stay in its row, even when it is compressed.
LARGE = "(SELECT string_agg(md5(g::text || {seed}), '') FROM generate_series(1, 300) g)"


def rows_read(run):
    return {table["target_table"].removeprefix("public."): table["rows_read"] for table in run["tables"]}


def test_a_table_follows_its_log_and_the_slot_moves_to_the_checkpoint(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, log text); "
                   "INSERT INTO t SELECT g, 'z' FROM generate_series(1, 100) g")
    assert job.counts(table="t", batch_rows=30) == {"read": 100, "written": 100}
    assert job.counts() == {}

    job.source.run(r"""UPDATE t SET log = 'b' WHERE id = 1; UPDATE t SET log = E'a\t\\N\n' WHERE id = 1;
                       UPDATE t SET id = 200 WHERE id = 2; DELETE FROM t WHERE id = 3;
                       INSERT INTO t VALUES (300, NULL), (301, ''); DELETE FROM t WHERE id = 301""")
    assert job.counts() == {"read": 3, "written": 3, "deleted": 2}
    job.assert_copied()

    position = job.checkpoint()["log"]
    assert job.slots() == [position["slot"]]
    wait_for(lambda: job.source.value("SELECT confirmed_flush_lsn = %s FROM pg_replication_slots WHERE slot_name = %s",
                                      position["position"], position["slot"]))


def test_a_set_follows_what_it_can_and_polls_the_rest(log_job):
    job = log_job
    job.source.run("""CREATE TABLE a (id int PRIMARY KEY, n int);
                      INSERT INTO a SELECT g, 0 FROM generate_series(1, 9) g;
                      CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a; CREATE TABLE bare AS TABLE a""")
    run = job.sync(tables=["public.*"])
    assert job.published() == ["a", "b"]
    assert "ALTER TABLE public.bare REPLICA IDENTITY FULL" in run["notices"][0]
    assert rows_read(job.sync()) == {}

    job.source.run("UPDATE a SET n = 1 WHERE id < 3; DELETE FROM a WHERE id = 9; UPDATE bare SET n = 1 WHERE id = 1")
    assert rows_read(job.sync()) == {"a": 2, "bare": 1}
    job.assert_same("a", "b", "bare")

    job.source.run("ALTER TABLE bare REPLICA IDENTITY FULL; CREATE TABLE c (id int PRIMARY KEY); "
                   "INSERT INTO c VALUES (1); UPDATE b SET n = 2 WHERE id = 1")
    assert rows_read(job.sync()) == {"b": 1, "bare": 9, "c": 1}
    job.source.run("DELETE FROM bare WHERE id = 1; TRUNCATE c; INSERT INTO c VALUES (2)")
    assert rows_read(job.sync()) == {"bare": 0, "c": 1}
    job.assert_same("a", "b", "bare", "c")


def test_a_long_backlog_lands_in_several_runs(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY)")
    job.sync(table="t", log_bytes_per_run=50_000)
    for first in range(0, 2000, 100):
        job.source.run("INSERT INTO t SELECT generate_series(%s, %s + 99)", first, first)

    job.sync()
    wait_for(lambda: job.target.value("SELECT count(*) FROM copy") == 2000)
    counts = job.site.database.column("SELECT rows_read FROM tidemark.run WHERE collection = %s", job.name)
    assert 0 < max(counts) < 1000


@pytest.mark.slow_after_first
@pytest.mark.parametrize("copy", [
    "(id int PRIMARY KEY, v text)",
    "(id int, v text)",
    "(id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text)",
    "(id int PRIMARY KEY, v text); CREATE TABLE child () INHERITS (copy)"])
def test_a_row_that_is_new_to_the_source_updates_one_that_the_copy_has_kept(log_job, copy):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
    job.target.run(f"CREATE TABLE copy {copy}")
    job.sync(table="t", into={"missing": "keep"})
    job.target.run(f"INSERT INTO {'child' if job.target.has('child') else 'copy'} VALUES (2, 'kept')")

    job.source.run("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    assert job.counts() == {"read": 3, "written": 3}
    job.assert_copied()


def random_change(chance, table):
    key, other = chance.sample(range(1, 26), 2)
    large = LARGE.format(seed=chance.randrange(1000))
    lacks = f"NOT EXISTS (SELECT FROM {table} WHERE id = {{}})" if table != "counted" else "true"
    return chance.choice([
        f"INSERT INTO {table} (id, n, body) SELECT {key}, 0, {large} WHERE {lacks.format(key)}",
        f"INSERT INTO {table} (id, n, body) SELECT {key}, 0, NULL WHERE {lacks.format(key)}",
        f"UPDATE {table} SET n = n + 1 WHERE id <= {key}",
        f"UPDATE {table} SET body = {large} WHERE id = {key}",
        f"UPDATE {table} SET id = {other} WHERE id = {key} AND {lacks.format(other)}",
        f"UPDATE {table} SET id = -id WHERE id IN ({key}, {other}); "
        f"UPDATE {table} SET id = {key} + {other} + id WHERE id < 0",
        f"DELETE FROM {table} WHERE id = {key}",
    ])


@pytest.mark.parametrize("seed", [1])
def test_random_changes_to_rows_with_large_values_need_no_complete_read(log_job, seed):
    job = log_job
    job.source.run("""
        CREATE TABLE plain (id int PRIMARY KEY, n int, body text, twice int GENERATED ALWAYS AS (n * 2) STORED);
        CREATE TABLE whole (id int PRIMARY KEY, n int, body text); ALTER TABLE whole REPLICA IDENTITY FULL;
        CREATE TABLE late (id int PRIMARY KEY DEFERRABLE, n int, body text); ALTER TABLE late REPLICA IDENTITY FULL;
        CREATE TABLE counted (id int, n int, body text); ALTER TABLE counted REPLICA IDENTITY FULL;
        CREATE TABLE parted (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (12);
        CREATE TABLE high PARTITION OF parted DEFAULT""")
    tables = "plain", "whole", "late", "counted", "parted"
    job.sync(tables=["public.*"], allow_shrink=True)

    chance = random.Random(seed)
    for _ in range(5):
        for _ in range(200):
            job.source.run(random_change(chance, chance.choice(tables)))
        assert not job.sync()["notices"]
        job.assert_same(*tables)
