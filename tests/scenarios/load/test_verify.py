"""Does my copy equal the source?"""
import datetime
import os
import signal

import pytest

from tests.harness.api import PAGED, page_of
from tests.harness.relay import Relay


def verify(job, status=1):
    """Returns {key: kind} for the first table, having checked that nothing changed."""
    def state():
        """The lag is left out, since it grows with the clock."""
        return job.state(), job.site.database.value("SELECT to_jsonb(s) - 'lag_seconds' FROM tidemark.status s "
                                                    "WHERE collection = %s", job.name)

    before = state()
    run, = job.site.json("verify", job.name, status=status)
    assert run["state"] == "succeeded", run["error"]
    assert state() == before and not job.target.value("SELECT count(*) FROM tidemark_load.difference")
    return {" ".join(entry["key"].values()): entry["kind"] + " since" * entry["changed"]
            for entry in run["verification"]["tables"][0]["keys"]}


def fill(job, rows=50):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text, at timestamptz DEFAULT now());"
                   "INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, %s) n", rows)
    job.write(table="t")


def tamper(job):
    job.target.run("UPDATE copy SET name = 'x' WHERE id = 7; DELETE FROM copy WHERE id = 8;"
                   "INSERT INTO copy (id) VALUES (0)")
    return {"7": "different", "8": "missing", "0": "extra"}


@pytest.mark.slow
def test_three_differences_among_a_million_rows_are_found_with_little_crossing_the_network(job, server):
    fill(job, 1_000_000)
    job.sync()
    expected = tamper(job)
    with Relay(server.port, records=True) as relay:
        job.connections["db"]["url"] = job.source.url.replace(str(server.port), str(relay.port))
        job.write()
        job.site.run("apply")
        run, = job.site.json("verify", job.name, status=1)
    assert {entry["key"]["id"]: entry["kind"] for entry in run["verification"]["tables"][0]["keys"]} == expected
    assert run["verification"]["rows"] == 1_000_000 and run["batches"] > 5
    assert len(relay.seen) < job.source.value("SELECT pg_table_size('t')") / 50


def test_people_are_told_which_keys_and_columns_differ(job):
    fill(job)
    job.sync()
    assert job.site.run("verify", job.name).stdout == f"{job.name}: public.copy equals the source's 50 rows\n"
    tamper(job)
    assert [line.split() for line in job.site.run("verify", job.name, status=1).stdout.splitlines()] == [
        f"{job.name}: public.copy differs from the source's 50 rows: 1 missing, 1 extra, 1 different".split(),
        ["KEY", "IS", "DETAIL"], ["id=7", "different", "name"], ["id=0", "extra", "-"], ["id=8", "missing", "-"]]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("settings", [{"watermark": "xmin"}, {"watermark": "at", "scan": "watermark"},
                                      {"watermark": "at", "into": {"projection": {"id": "id", "name": "upper(name)"}}}])
def test_a_change_since_the_last_run_is_no_real_difference(job, settings):
    fill(job)
    job.sync(**settings)
    job.source.run("UPDATE t SET name = 'new', at = now() WHERE id = 1; INSERT INTO t VALUES (99)")
    since = {"1": "different since", "99": "missing since"}
    assert verify(job, 0) == since
    real = tamper(job)
    assert verify(job) == {**real, **since}
    job.sync("--full", into={**settings.get("into", {}), "missing": "delete"})
    assert verify(job, 0) == {}


def test_an_api_is_verified_though_its_lookback_brings_old_rows(job):
    def stamp(minutes):
        return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(minutes=minutes)).isoformat()

    items = [{"id": n, "name": "a", "at": stamp(3)} for n in range(1, 30)]
    job.api.serve(lambda request: page_of(items, request))
    job.sync(**PAGED, key="id", watermark="at")
    items[0].update(name="b", at=stamp(0), new=1)
    real = tamper(job)
    assert verify(job) == {**real, "1": "different since"}
    items.clear()
    assert set(verify(job).values()) == {"extra"}


def test_a_new_file_is_a_change_and_a_rejected_row_a_difference(job, inbox):
    (inbox / "a.csv").write_text("id,n\n1,1\n2,x\n")
    job.sync(key="id", columns={"n": "integer"}, max_rejected=1)
    (inbox / "b.csv").write_text("id,n\n3,3\n")
    assert verify(job) == {"2": "rejected", "3": "missing since"}


def test_scopes_marks_and_added_columns_are_respected(job):
    job.source.run("CREATE TABLE t (a text, b int, name text, PRIMARY KEY (a, b));"
                   "INSERT INTO t VALUES ('é,\"', 1), ('x', 2), ('x', 3)")
    job.sync(table="t", into={"scope": {"shop": "one"}, "missing": "mark"})
    job.source.run("DELETE FROM t WHERE b = 3")
    job.sync()
    job.target.run("ALTER TABLE copy ADD note text DEFAULT 'ours';"
                   "INSERT INTO copy (shop, a, b) VALUES ('two', 'y', 9)")
    assert verify(job, 0) == {}
    job.target.run("UPDATE copy SET name = '' WHERE b = 1")
    assert verify(job) == {'é," 1 one': "different"}


@pytest.mark.parametrize("into", [{}, {"condition": "n > 0"}], ids=["by checksums", "by rows"])
def test_rows_with_no_key_are_verified_by_counting(job, into):
    job.source.run("CREATE TABLE t (n int, doc json); INSERT INTO t VALUES (1, '{}'), (1, '{}'), (2, '[]')")
    job.sync(table="t", watermark="xmin", into=into)
    assert verify(job, 0) == {}
    job.target.run("DELETE FROM copy WHERE ctid = '(0,1)'; INSERT INTO copy VALUES (2, '[]')")
    job.source.run("INSERT INTO t VALUES (3, '3')")
    assert verify(job) == {"1 {}": "missing", "2 []": "extra", "3 3": "missing since"}


def test_two_source_rows_with_one_key_fail_a_verification(job):
    job.source.run("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'a')")
    job.sync(table="t", key="id")
    job.source.run("INSERT INTO t VALUES (1, 'a')")
    assert 'two rows of the source have the key ("id") = (1)' in job.site.run("verify", job.name, status=1).stderr


def test_a_table_that_is_appended_to_is_refused_and_is_not_failing_for_that(job):
    job.sync(query="SELECT 1 AS n", into={"mode": "append"})
    assert "into.mode is append, so the table is not meant" in job.site.run("verify", job.name, status=2).stderr
    assert not job.site.database.value("SELECT last_error FROM tidemark.status WHERE collection = %s", job.name)


def test_a_worker_that_is_killed_costs_only_an_attempt(job):
    fill(job)
    job.sync(watermark="xmin", retries=2)
    tamper(job)
    job.site.arm("compare")
    run = job.site.rpc("collection.verify", collection=job.name)["run"]
    os.kill(job.site.await_hit("compare"), signal.SIGKILL)
    assert len(job.site.await_run(run)["verification"]["tables"][0]["keys"]) == 3
    assert job.counts() == {"read": 50, "written": 2, "unchanged": 48, "deleted": 1}


def test_a_checkpoint_that_is_held_back_excuses_no_damage(job):
    job.source.run("CREATE TABLE t AS SELECT n AS id, 'a' AS name, localtimestamp AS at FROM generate_series(1, 9) n")
    job.sync(table="t", key="id", watermark="at", scan="watermark")
    job.source.run("UPDATE t SET at = localtimestamp WHERE id < 3")
    job.target.run("ALTER TABLE copy DROP CONSTRAINT copy_pkey;"
                   "INSERT INTO copy SELECT * FROM copy WHERE id = 2")
    tamper(job)
    run, = job.site.json("verify", job.name, status=1)
    table, = run["verification"]["tables"]
    assert [table[kind] for kind in ("missing", "extra", "different")] == [1, 2, 1]


def test_what_a_transform_writes_is_rolled_back_and_a_table_that_is_left_out_is_named(job):
    fill(job, 1)
    job.target.run("CREATE TABLE calls (n int);"
                   "CREATE FUNCTION noted(int) RETURNS int AS 'INSERT INTO calls VALUES ($1) RETURNING n' LANGUAGE sql")
    job.sync(into=[{"table": "copy", "projection": {"id": "id", "n": "noted(id)"}}, {"table": "log", "mode": "append"}])
    calls = job.target.contents("calls")
    assert "public.log is appended to" in job.site.run("verify", job.name).stderr
    assert job.target.contents("calls") == calls


def test_files_count_in_the_order_in_which_they_came(job, inbox):
    for name, value in ("b", "1"), ("a", "2"):
        (inbox / f"{name}.csv").write_text(f"id,n\n1,{value}\n")
        job.sync(key="id")
    (inbox / "empty.csv").touch()
    (inbox / "c.csv").write_text("id,n\n2,1.5\n")
    assert verify(job, 0) == {"2": "rejected since"}
    job.sync("--full")
    assert job.target.contents("copy") == ["(1,2)", "(2,1.5)"]
