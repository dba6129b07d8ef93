"""Publishing: the modes, and that the user's table stays theirs."""
import signal

import pytest

from tests.harness.site import send
from tests.harness.waiting import wait_for

KEYED = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, n FROM generate_series(1, 10) n;"
KEYLESS = "CREATE TABLE t (id int, note text); INSERT INTO t SELECT n / 2, n / 2 FROM generate_series(2, 11) n;"


def versions(job):
    return job.target.run("SELECT ctid::text, xmin::text FROM copy ORDER BY ctid")


def test_local_is_a_source_and_a_target_like_any_other(job):
    local = job.site.database
    local.run(f"CREATE TABLE {job.name}_in AS SELECT generate_series(1, 300) AS id")
    job.sync(source="local", target=None, table=f"{job.name}_in", batch_rows=100, into={"table": None})
    assert local.contents(job.name) == local.contents(f"{job.name}_in")


def test_a_first_load_leaves_a_plain_logged_table_with_its_key(job):
    job.source.run(KEYED)
    job.sync(table="t")
    assert job.target.types("copy") == {"id": "integer", "note": "text"}
    assert job.target.value("SELECT relpersistence FROM pg_class WHERE oid = 'copy'::regclass") == "p"
    assert job.target.value("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'copy_pkey'") == \
        "PRIMARY KEY (id)"
    wait_for(lambda: not job.staging())


def test_a_first_load_gets_the_schemas_default_privileges(job):
    job.source.run(KEYED)
    job.target.run("ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO pg_monitor")
    assert job.counts(table="t") == {"read": 10, "written": 10}
    assert job.target.value("SELECT has_table_privilege('pg_monitor', 'copy', 'SELECT')")


@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_replace_keeps_views_indexes_grants_added_columns_and_unchanged_rows(job, table):
    job.source.run(table)
    job.sync(table="t")
    job.target.run("ALTER TABLE copy ADD mine text; UPDATE copy SET mine = 'kept'; CREATE VIEW v AS TABLE copy;"
                   "CREATE INDEX by_note ON copy (note); GRANT SELECT ON copy TO pg_monitor")
    before = versions(job)
    assert job.counts() == {"read": 10, "unchanged": 10}
    assert versions(job) == before

    job.source.run("DELETE FROM t WHERE ctid = '(0,1)'; INSERT INTO t VALUES (99, 'new')")
    assert job.counts() == {"read": 10, "written": 1, "unchanged": 9, "deleted": 1}
    assert job.target.contents("(SELECT id, note FROM v)") == job.source.contents("t")
    assert job.target.value("SELECT count(mine) FROM copy") == 9
    assert job.target.has("by_note") and job.target.value("SELECT has_table_privilege('pg_monitor', 'copy', 'SELECT')")


def test_a_change_that_equality_cannot_see_is_still_written(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n numeric, f float8, j json);"
                   "INSERT INTO t SELECT generate_series(1, 4), 1.0, 0, '{}'")
    job.sync(table="t")
    job.source.run("UPDATE t SET n = 1.00 WHERE id = 1; UPDATE t SET f = '-0' WHERE id = 2;"
                   "UPDATE t SET j = '{ }' WHERE id = 3")
    assert job.counts() == {"read": 4, "written": 3, "unchanged": 1}
    job.assert_copied()


def test_a_table_that_was_there_is_merged_into_and_loses_no_row(job):
    job.source.run(KEYED + "UPDATE t SET note = NULL WHERE id = 2")
    job.target.run("CREATE TABLE copy (serial int GENERATED ALWAYS AS IDENTITY, note varchar(9) DEFAULT 'basic',"
                   "id bigint, twice bigint GENERATED ALWAYS AS (id * 2) STORED);"
                   "INSERT INTO copy (id, note) VALUES (1, 'old'), (77, 'theirs')")
    assert job.counts(table="t") == {"read": 10, "written": 10}
    assert job.target.run("SELECT id, note, twice FROM copy WHERE id IN (1, 2, 77) ORDER BY id") == \
        [(1, "1", 2), (2, None, 4), (77, "theirs", 154)]
    assert job.target.types("copy")["note"] == "character varying(9)"


def test_only_an_explicit_append_adds_a_complete_read_again(job):
    job.source.run(KEYLESS)
    job.target.run("CREATE TABLE copy (id int, note text)")
    assert job.counts(table="t") == {"read": 10, "written": 10}
    assert job.counts() == {"read": 10, "unchanged": 10}
    assert job.counts(into={"mode": "append"}) == {"read": 10, "written": 10}
    assert job.target.value("SELECT count(*) FROM copy") == 20


def test_merge_needs_a_key_and_every_row_needs_a_value_for_it(job):
    job.source.run(KEYLESS + "INSERT INTO t VALUES (NULL, 'x')")
    assert "needs a key, but the source has no primary key" in job.fails(table="t", into={"mode": "merge"}, status=2)
    assert 'row 11 of batch 1: it has no value for its key ("id")' in job.fails(key="id")


def test_of_two_rows_with_one_key_the_newer_wins_and_then_the_later(job):
    job.source.run("CREATE TABLE t (id int, version int, note text);"
                   "INSERT INTO t VALUES (4, 10, 'newer'), (5, 1, 'earlier'), (4, 9, 'older'), (5, 1, 'later')")
    job.site.arm("read.done")
    run = job.start(table="t", key="id", watermark="version", batch_rows=2, concurrency=2, into={"mode": "merge"})
    first = job.site.await_hit("read.done")
    wait_for(lambda: job.results(run))
    send(first, signal.SIGCONT)
    assert job.site.await_run(run)["rows_superseded"] == 2
    assert job.target.run("SELECT id, note FROM copy ORDER BY id") == [(4, "newer"), (5, "later")]


@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_a_new_column_is_added_and_filled_in_place(job, table):
    job.source.run(table)
    job.sync(table="t", watermark="id")
    job.source.run("ALTER TABLE t ADD tier text DEFAULT 'basic'")
    assert job.counts() == {"read": 10, "written": 10}
    job.assert_copied()


def test_a_column_that_left_the_source_keeps_its_data(job):
    job.source.run(KEYED)
    job.sync(table="t")
    job.source.run("ALTER TABLE t DROP note")
    assert job.counts() == {"read": 10, "unchanged": 10}
    assert job.target.value("SELECT count(note) FROM copy") == 10


def test_a_column_follows_its_source_to_a_wider_type_unless_a_view_prevents_it(job):
    job.source.run(KEYED)
    job.sync(table="t")
    job.target.run("CREATE VIEW v AS TABLE copy")
    job.source.run("ALTER TABLE t ALTER id TYPE bigint")
    assert job.counts() == {"read": 10, "unchanged": 10}
    job.source.run("INSERT INTO t VALUES (5000000000)")
    assert "could not become bigint (cannot alter type of a column used by a view" in job.fails()
    job.target.run("DROP VIEW v")
    job.sync()
    job.assert_copied()


@pytest.mark.slow_after_first
@pytest.mark.parametrize("theirs, fits, does_not", [
    ("numeric(5,2)", "1.230::numeric", "1.239::numeric"),
    ("integer", "12.0::numeric", "12.5::numeric"),
    ("double precision", "9007199254740992::bigint", "9007199254740993::bigint"),
    ("varchar(3)", "'abc'::text", "'abcd'::text"),
    ("date", "'2024-01-01'::timestamp", "'2024-01-01 10:00'::timestamp"),
    ("timestamp(0)", "'2024-01-01 10:00'::timestamp", "'2024-01-01 10:00:00.5'::timestamp"),
    ("timestamp", "'2024-01-01T10:00:00Z'::text", "'2024-01-01T10:00:00+02:00'::text"),
    ("timestamptz", "'2024-01-01T10:00:00.000001000Z'::text", "'2024-01-01T10:00:00.000001200Z'::text"),
    ("integer", "'42'::text", "'0042'::text"),
    ("money", "'1.230'::text", "'1.239'::text"),
    ("time", "'10:00:00Z'::text", "'10:00:00+02:00'::text"),
    ("time", "'10:00:00.123456'::text", "'10:00:00.123456789'::text"),
    ("interval", "'0.000004 s'::text", "'0.0000004 s'::text"),
    ("numeric(3,1)[]", "'{1.5}'::numeric[]", "'{1.55}'::numeric[]"),
])
def test_no_value_is_rounded_or_cut_to_fit_a_users_column(job, theirs, fits, does_not):
    job.target.run(f"CREATE TABLE copy (id int, value {theirs})")
    assert job.counts(query=f"SELECT 1 AS id, {fits} AS value", key="id") == {"read": 1, "written": 1}
    assert "which cannot hold" in job.fails(query=f"SELECT 1 AS id, {does_not} AS value")


def test_a_row_that_breaks_a_constraint_fails_the_whole_run(job):
    job.source.run(KEYED)
    job.target.run("CREATE TABLE copy (id int CHECK (id <> 9), note text)")
    error = job.fails(table="t")
    assert "id = 9" in error and error.endswith('violates check constraint "copy_id_check"')


@pytest.mark.parametrize("source, before, after", [({"query": "TABLE t"}, 3, 0), ({"table": "t"}, 101, 50)])
def test_the_shrink_guard_names_what_lifts_it(job, source, before, after):
    job.source.run(f"CREATE TABLE t AS SELECT generate_series(1, {before}) AS id")
    job.sync(**source)
    job.source.run(f"DELETE FROM t WHERE id > {after}")
    assert job.fails().endswith(f"the table would shrink from {before} rows to {after}. "
                                "If that is right, pass --allow-shrink, or set allow_shrink: true")
    assert job.counts("--allow-shrink")["deleted"] == before - after
    job.assert_copied()


def test_the_shrink_guard_lets_a_small_table_or_a_half_go(job):
    job.source.run("CREATE TABLE t AS SELECT generate_series(1, 200) AS id")
    job.sync(table="t")
    for keep in 100, 1:
        job.source.run(f"DELETE FROM t WHERE id > {keep}")
        job.sync()
    job.source.run("DELETE FROM t")
    assert job.counts(allow_shrink=True) == {"deleted": 1}


def test_two_collections_share_a_table_and_neither_deletes_the_others_rows(job):
    job.source.run(KEYED)
    other = f"{job.name}_other"
    job.others[other] = {"source": "db", "target": "warehouse", "key": "id", "into": {"table": "copy"},
                         "query": "SELECT id + 10 AS id, note FROM t"}
    job.site.arm("publish")
    run = job.start(table="t")
    paused = job.site.await_hit("publish")
    job.site.run("sync", other)
    send(paused, signal.SIGCONT)
    job.site.await_run(run)
    job.site.run("sync")
    assert job.target.column("SELECT id FROM copy ORDER BY id") == list(range(1, 21))
    assert f"the collection {other} writes the same table" in job.fails(into={"mode": "replace"}, status=2)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("mishap", ["DROP TABLE copy", "TRUNCATE copy", "UPDATE tidemark_load.receipt SET load = 'old'",
                                    "DROP SCHEMA tidemark_load CASCADE"])
def test_a_target_that_is_out_of_step_is_read_in_full_again(job, mishap):
    job.source.run(KEYED)
    job.sync(table="t", watermark="id")
    wait_for(lambda: not job.staging())
    job.target.run(mishap)
    run = job.sync()
    assert run["rows_read"] == 10 and "so all rows were read" in run["notices"][0]
    job.assert_copied()
    assert job.counts() == {}


@pytest.mark.parametrize("mishap", ["DROP TABLE copy", "DELETE FROM tidemark_load.{staging}"])
def test_a_target_that_loses_rows_in_mid_run_has_them_read_again(job, mishap):
    job.source.run(KEYED)
    job.sync(table="t", watermark="id")
    job.source.run("INSERT INTO t VALUES (11)")
    job.site.arm("publish")
    run = job.start()
    slot = job.site.await_hit("publish")
    job.target.run(mishap.format(staging=job.staging()[0]))
    send(slot, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_emptying_a_shared_table_has_each_of_its_collections_read_in_full(job):
    job.source.run(KEYED)
    job.others[f"{job.name}_other"] = {"source": "db", "target": "warehouse", "key": "id", "watermark": "id",
                                       "into": {"table": "copy"}, "query": "SELECT id + 10 AS id, note FROM t"}
    job.write(table="t", watermark="id")
    job.site.run("sync")
    job.target.run("TRUNCATE copy")
    job.sync()
    job.site.run("sync")
    assert job.target.column("SELECT id FROM copy ORDER BY id") == list(range(1, 21))


def test_a_stateless_collection_says_when_another_writer_stops_its_deletes(job):
    job.source.run(KEYED)
    job.sync(table="t")
    job.name += "_new"
    assert "so rows that have left the source stay" in job.sync()["notices"][0]


@pytest.mark.parametrize("missing", [None, "keep"])
def test_keyless_rows_are_not_doubled_by_a_column_that_the_user_added_first(job, missing):
    job.source.run(KEYLESS)
    notices = job.sync(table="t", watermark="id", into={"missing": missing})["notices"]
    assert ("There is no key" in str(notices)) == (missing == "keep")
    job.source.run("ALTER TABLE t ADD tier text DEFAULT 'basic'")
    job.target.run("ALTER TABLE copy ADD tier text")
    job.sync()
    job.assert_copied()


def test_keyless_rows_are_not_doubled_when_an_exclusion_ends(job):
    job.source.run(KEYLESS)
    job.sync(table="t", watermark="id")
    job.source.run("INSERT INTO t VALUES (7, 'seven')")
    job.sync(exclude="note")
    job.sync(exclude=None)
    job.assert_copied()


def test_a_unique_index_with_no_nulls_serves_as_the_key(job):
    job.source.run("CREATE TABLE t (loose int UNIQUE, id int NOT NULL UNIQUE, note text); INSERT INTO t VALUES (1, 1)")
    job.sync(table="t", watermark="xmin")
    job.source.run("UPDATE t SET note = 'new', loose = 2")
    job.sync()
    job.assert_copied()


def test_an_identity_column_that_cannot_be_updated_is_not_passed_over(job):
    job.target.run("CREATE TABLE copy (id int, n int GENERATED ALWAYS AS IDENTITY)")
    job.sync(query="SELECT 1 AS id, 5 AS n", key="id")
    assert "is GENERATED ALWAYS AS IDENTITY here" in job.fails(query="SELECT 1 AS id, 6 AS n")


def test_a_domain_of_the_same_name_does_not_round(job):
    job.source.run("CREATE DOMAIN price AS numeric(12,4); CREATE TABLE t AS SELECT 1.2345::price AS amount")
    job.target.run("CREATE DOMAIN price AS numeric(12,2)")
    job.sync(table="t")
    job.assert_copied()
