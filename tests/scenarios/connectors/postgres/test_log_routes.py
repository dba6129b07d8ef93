"""Transforms, masks, dead letters, write-back and `verify`, on a table that follows the log."""
import random

import pytest

from tests.harness.receiver import Receiver

TABLE = """CREATE TABLE t (id int PRIMARY KEY, email text NOT NULL UNIQUE, n int, tags jsonb, body text);
           INSERT INTO t SELECT g, 'e' || g, g % 3, '[1]', NULL FROM generate_series(1, 12) g"""
LARGE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)"

SETTINGS = {
    "condition": {"into": {"condition": "n > 0"}},
    "match": {"into": {"match": {"n": 1}}},
    "projection": {"into": {"projection": {"number": "id", "size": "length(body)", "n": "n"}}},
    "other_key": {"key": ["id", "n"]},
    "key_of_other_columns": {"key": ["email"]},
    "masks": {"mask": {"email": "hash", "body": "hash", "tags": "redact"}, "mask_key": "k" * 32},
    "masked_key": {"mask": {"id": "hash"}, "mask_key": "k" * 32},
    "exclude": {"exclude": ["email", "body"]},
    "routes": {"into": [{"table": "copy", "condition": "n = 0"}, {"table": "rest", "condition": "n <> 0"},
                        {"table": "tags", "unnest": "tags"}]},
}
QUICK = "condition", "masks"


def change_at_random(source, chance):
    for _ in range(12):
        key, other = chance.sample(range(1, 20), 2)
        source.run(chance.choice([
            f"INSERT INTO t VALUES ({key}, 'n{chance.random()}', {other % 3}, '[]', {LARGE}) ON CONFLICT DO NOTHING",
            f"UPDATE t SET n = (n + 1) % 3, tags = tags || '{other}' WHERE id = {key}",
            f"UPDATE t SET email = 'u{chance.random()}' WHERE id = {key}",
            f"UPDATE t SET id = {other} WHERE id = {key} AND NOT EXISTS (SELECT FROM t WHERE id = {other})",
            f"DELETE FROM t WHERE id = {key}",
        ]))


def assert_equals_first_load(job, new_database):
    """The copy must be what a first load into an empty target makes of the source now."""
    fresh = new_database()
    into = job.settings.get("into", {})
    settings = {**job.settings, "target": "fresh", "watermark": "xmin",
                "into": into if isinstance(into, list) else {"table": "copy", **into}}
    name = f"{job.name}_fresh"
    job.site.write({"connections": {**job.connections, "fresh": {"type": "postgres", "url": fresh.url}},
                    "collections": {name: settings}})
    job.site.run("sync", name)
    for table in fresh.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        assert job.target.contents(table) == fresh.contents(table), table


@pytest.mark.parametrize("name, identity", [
    pytest.param(name, identity, marks=[] if name in QUICK and identity == "DEFAULT" else pytest.mark.slow)
    for name in SETTINGS for identity in ("DEFAULT", "FULL", "USING INDEX t_email_key")])
def test_the_log_gives_what_a_first_load_does(log_job, new_database, name, identity):
    job = log_job
    job.source.run(f"{TABLE}; ALTER TABLE t REPLICA IDENTITY {identity}")
    job.sync(table="t", **SETTINGS[name])

    chance = random.Random(name + identity)
    for _ in range(3):
        change_at_random(job.source, chance)
        notices = job.sync()["notices"]
        assert not notices or "INDEX" in identity
    assert_equals_first_load(job, new_database)


def test_a_key_that_the_source_does_not_keep_unique_is_checked(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, code text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    job.sync(table="t", key="code")
    job.source.run("UPDATE t SET code = translate(code, 'ab', 'ba') WHERE id < 3")
    assert job.counts() == {"read": 2, "written": 2}
    job.assert_copied()

    job.source.run("INSERT INTO t VALUES (4, 'c')")
    assert "two rows of the source have the key" in job.fails(notices=1)


def test_a_deleted_row_is_marked_and_loses_its_mark_when_it_comes_back(log_job):
    job = log_job
    job.source.run(TABLE)
    job.sync(table="t", into={"missing": "mark"})
    job.source.run("DELETE FROM t WHERE id < 3")
    assert job.counts() == {"deleted": 2}
    job.source.run("INSERT INTO t (id, email) VALUES (1, 'back')")
    job.sync()
    assert job.target.column("SELECT id FROM copy WHERE _tidemark_deleted_at IS NOT NULL") == [2]


def test_a_dead_letter_goes_when_its_row_is_deleted_or_corrected(log_job):
    job = log_job
    job.source.run(TABLE)
    job.sync(table="t", max_rejected=5)
    job.target.run("ALTER TABLE copy ADD CHECK (n < 10)")
    job.source.run("UPDATE t SET n = 10 WHERE id <= 3")
    assert job.counts() == {"read": 3, "rejected": 3}

    job.source.run("DELETE FROM t WHERE id = 1; UPDATE t SET n = 9 WHERE id = 2")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    assert job.target.column("SELECT record->>'id' FROM tidemark_load.dead_letter") == ["3"]

    job.target.run("ALTER TABLE copy DROP CONSTRAINT copy_n_check")
    job.site.run("dead-letters", "replay", job.name)
    job.source.run("UPDATE t SET n = 8 WHERE id = 4")
    assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied()


@pytest.mark.parametrize("settings", [{"table": "t"}, {"tables": ["t"]}])
def test_verify_tells_newer_rows_from_wrong_ones_and_leaves_the_position(log_job, settings):
    job = log_job
    job.source.run(TABLE)
    job.sync(**settings)
    job.source.run("UPDATE t SET n = 7 WHERE id = 1")
    job.sync()
    job.site.run("verify", job.name)

    copy = "copy" if "table" in settings else "t"
    job.source.run("UPDATE t SET n = 8 WHERE id = 2")
    job.target.run(f"UPDATE {copy} SET n = 9 WHERE id = 1")
    before = job.checkpoint()
    run, = job.site.json("verify", job.name, status=1)
    found = {entry["key"]["id"]: entry["changed"] for entry in run["verification"]["tables"][0]["keys"]}
    assert found == {"1": False, "2": True} and job.checkpoint() == before

    job.sync()
    assert job.target.contents(copy) == job.source.contents("t")


def test_a_range_does_not_double_the_rows_that_the_log_brings_next(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)")
    job.sync(table="t")
    job.source.run("INSERT INTO t VALUES (2), (2)")
    job.site.run("run", job.name, "--from", "0", "--column", "n", "--wait")
    job.sync()
    job.assert_copied()


def test_a_table_with_no_key_that_keeps_deleted_rows_gets_each_new_row_once(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1), (2)")
    job.sync(table="t", into={"missing": "keep"})
    job.source.run("INSERT INTO t VALUES (1), (3); DELETE FROM t WHERE n = 2")
    job.sync()
    assert job.target.column("SELECT n FROM copy ORDER BY 1") == [1, 1, 2, 3]


@pytest.mark.slow
def test_a_mirror_with_no_key_follows_updates_beside_a_table_that_is_appended_to(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)")
    run = job.sync(table="t", into=[{"table": "copy"}, {"table": "seen", "mode": "append"}])
    assert not [notice for notice in run["notices"] if "old version" in notice]
    job.source.run("UPDATE t SET n = 2")
    job.sync()
    assert (job.target.column("TABLE copy"), job.target.column("TABLE seen ORDER BY n")) == ([2], [1, 2])


def test_a_write_back_sends_changes_and_removals(log_job):
    job = log_job
    job.source.run(TABLE)
    receiver = Receiver(job.api)
    into = {"request": {"method": "PUT", "path": "/items/${row.id}"}, "remove": {"path": "/items/${row.id}"},
            "missing": "delete", "condition": "n < 5"}
    job.sync(table="t", target="api", staging="warehouse", into=into)
    receiver.take_requests()

    job.source.run("UPDATE t SET n = 4 WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET id = 30 WHERE id = 3; "
                   "UPDATE t SET n = 5 WHERE id = 4")
    assert job.sync()["rows_read"] == 3
    assert receiver.take_requests() == ["DELETE /items/2", "DELETE /items/3", "DELETE /items/4", "PUT /items/1",
                                        "PUT /items/30"]


def test_a_write_back_with_no_key_sends_a_row_that_equals_an_earlier_one(log_job):
    job = log_job
    job.source.run("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)")
    job.api.serve(lambda request: {})
    job.sync(table="t", target="api", staging="warehouse", into={"request": {"path": "/events/${row.n}"}})
    job.source.run("INSERT INTO t VALUES (1), (2)")
    job.sync()
    assert sorted(request.path for request in job.api.requests) == ["/events/1", "/events/1", "/events/2"]


def test_linked_tables_land_together(log_job):
    job = log_job
    tables = """CREATE TABLE parent (id int PRIMARY KEY, name text UNIQUE);
                CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE)"""
    job.source.run(f"{tables}; INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c'); "
                   "INSERT INTO child VALUES (1, 1), (2, 2), (3, 3)")
    job.target.run(tables)
    job.sync(tables=["public.*"])

    job.source.run("DELETE FROM parent WHERE id = 3; INSERT INTO parent VALUES (4, 'c'); UPDATE child SET parent = 4 "
                   "WHERE id = 1; UPDATE parent SET name = NULL WHERE id = 1; UPDATE parent SET name = 'a' "
                   "WHERE id = 2; UPDATE parent SET name = 'b' WHERE id = 1")
    assert not job.sync()["notices"]
    job.assert_same("parent", "child")


def test_a_delete_in_one_tenant_leaves_the_same_key_of_another(log_job):
    job = log_job
    for tenant in "t1", "t2":
        job.source.run(f"CREATE SCHEMA {tenant}; CREATE TABLE {tenant}.a (id int PRIMARY KEY); "
                       f"CREATE TABLE {tenant}.b (id int); ALTER TABLE {tenant}.b REPLICA IDENTITY FULL; "
                       f"INSERT INTO {tenant}.a VALUES (1), (2); INSERT INTO {tenant}.b VALUES (1), (2)")
    job.sync(tables=["t*.*"], into={"schema_column": "tenant"})
    job.source.run("DELETE FROM t1.a WHERE id = 1; DELETE FROM t2.b WHERE id = 2")
    assert not job.sync()["notices"]
    assert job.target.run("SELECT tenant, id FROM a ORDER BY 1, 2") == [("t1", 2), ("t2", 1), ("t2", 2)]
    assert job.target.run("SELECT tenant, id FROM b ORDER BY 1, 2") == [("t1", 1), ("t1", 2), ("t2", 1)]
