"""A target that others touch: its damage is repaired, its constraints are met, and its readers do not wait."""
import signal
import subprocess

import pytest

from tests.harness.job import Job
from tests.harness.postgres import BIN, Database
from tests.harness.site import Site, send
from tests.harness.waiting import wait_for

KEYED = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, n FROM generate_series(1, 10) n;"
KEYLESS = KEYED.replace(" PRIMARY KEY", "")


def mirror(job, sql=KEYED, **settings):
    job.source.run(sql)
    return job.sync(table="t", watermark="xmin", **settings)


def dump(job):
    return subprocess.run([f"{BIN}/pg_dump", "--clean", "--inserts", "-t", "copy", job.target.url], check=True,
                          capture_output=True, text=True).stdout


def restore(job, text):
    subprocess.run([f"{BIN}/psql", "-v", "ON_ERROR_STOP=1", job.target.url], input=text, check=True,
                   capture_output=True, text=True)


def run_and_leave(database, sql):
    """In a session that then ends, which is when PostgreSQL's statistics are sure to hear of it."""
    session = Database(database.url)
    pid = session.value("SELECT pg_backend_pid()")
    session.run(sql)
    session.close()
    wait_for(lambda: not database.value("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", pid))


@pytest.mark.parametrize("sql", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_each_kind_of_damage_to_a_mirror_is_repaired(job, sql):
    mirror(job, sql)
    for damage in ("DELETE FROM copy WHERE id = 1",
                   "UPDATE copy SET note = 'edited' WHERE id = 2",
                   "DELETE FROM copy WHERE id = 3; INSERT INTO copy VALUES (99, 'theirs')",
                   "TRUNCATE copy; INSERT INTO copy VALUES (1, '1')",
                   "ALTER TABLE copy DROP note",
                   "ALTER TABLE copy DROP note, ADD note text"):
        job.target.run(damage)
        assert "so all rows were read" in job.sync()["notices"][0], damage
        job.assert_copied()
    job.target.run("VACUUM FULL copy")
    assert job.counts() == {}


MOOD = "CREATE TYPE mood AS ENUM ('sad', 'ok');"
SWAP_LABELS = """ALTER TYPE {0} RENAME VALUE 'sad' TO 'parked'; ALTER TYPE {0} RENAME VALUE 'ok' TO 'sad';
                 ALTER TYPE {0} RENAME VALUE 'parked' TO 'ok'"""


def test_a_type_that_is_altered_in_the_target_is_damage_at_any_depth(job):
    types = """CREATE TYPE listed AS ENUM ('sad', 'ok');
               CREATE TYPE wrapped AS ENUM ('sad', 'ok'); CREATE DOMAIN wrapper AS wrapped;
               CREATE TYPE bound AS ENUM ('sad', 'ok'); CREATE TYPE span AS RANGE (subtype = bound);
               CREATE TYPE pair AS (spans span[], n int);"""
    job.target.run(types)
    mirror(job, types + """CREATE TABLE t (id int PRIMARY KEY, a listed[], b wrapper, c pair);
                           INSERT INTO t VALUES (1, '{sad}', 'sad', (ARRAY['[sad,sad]'::span], 7))""")

    for damage in (*(SWAP_LABELS.format(name) for name in ("listed", "wrapped", "bound")),
                   "ALTER TYPE pair DROP ATTRIBUTE n, ADD ATTRIBUTE n int"):
        job.target.run(damage)
        assert job.sync()["notices"] == ["The table has been changed by someone else, so all rows were read."], damage
        job.assert_copied()

    job.target.run("ALTER TYPE listed ADD VALUE 'new' BEFORE 'sad'")
    assert job.counts() == {}


def test_a_label_that_is_renamed_in_the_target_fails_each_run_until_it_is_back(job):
    job.target.run(MOOD)
    mirror(job, MOOD + "CREATE TABLE t (id int PRIMARY KEY, feels mood); INSERT INTO t VALUES (1, 'sad')")
    job.target.run("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")

    for _ in range(2):
        error = job.fails(notices=1)
        assert 'mood: "sad"' in error and "by RENAME VALUE if it has been renamed" in error

    job.target.run("ALTER TYPE mood ADD VALUE 'sad'")
    job.sync()
    job.assert_copied()


def test_a_label_that_is_renamed_during_a_first_load_does_not_change_the_staged_rows(job):
    job.target.run(MOOD)
    job.source.run(MOOD + "CREATE TABLE t (id int PRIMARY KEY, feels mood); INSERT INTO t VALUES (1, 'sad')")
    job.site.arm("publish")
    run = job.start(table="t", watermark="xmin")

    publisher = job.site.await_hit("publish")
    job.target.run(SWAP_LABELS.format("mood"))
    send(publisher, signal.SIGCONT)

    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_an_edit_is_noticed_though_its_transaction_was_open_during_the_last_run(job):
    mirror(job)
    editor = job.target.begin("SAVEPOINT inner_one; UPDATE copy SET note = 'edited' WHERE id = 1")
    job.source.run("INSERT INTO t VALUES (11)")
    assert [job.counts(), job.counts()] == [{"read": 1, "written": 1}, {}]
    editor.run("COMMIT")
    job.sync()
    job.assert_copied()


def test_what_the_collections_own_sql_does_is_no_damage(job):
    mirror(job, after="ALTER TABLE copy ADD IF NOT EXISTS mine int; UPDATE copy SET mine = id")
    assert [job.counts(), job.counts()] == [{}, {}]


@pytest.mark.parametrize("key", ["id", None])
def test_rows_that_the_copy_of_a_file_has_lost_come_back(job, inbox, key):
    (inbox / "a.csv").write_text("id\n1\n2\n3\n")
    job.sync(key=key)
    for damage in "DELETE FROM copy WHERE id = 2", "TRUNCATE copy; INSERT INTO copy VALUES (1)":
        run_and_leave(job.target, damage)
        job.sync()
        assert job.target.contents("copy") == ["(1)", "(2)", "(3)"]
    job.target.run("VACUUM FULL copy")
    assert job.counts() == {}


def test_an_older_dump_that_is_put_back_is_brought_up_to_date(job):
    mirror(job)
    old = dump(job)
    job.source.run("DELETE FROM t WHERE id < 3; UPDATE t SET note = 'new' WHERE id = 3")
    job.sync()
    restore(job, old)
    job.source.run("ALTER TABLE t ALTER id TYPE bigint")
    job.sync()
    job.assert_copied()
    assert job.target.types("copy") == job.source.types("t")


def test_an_older_dump_brings_back_neither_its_key_nor_an_excluded_value(job):
    mirror(job, KEYED + "ALTER TABLE t ADD secret text DEFAULT 'hush'")
    old = dump(job)
    job.source.run("ALTER TABLE t DROP id, ADD PRIMARY KEY (note)")
    job.sync(exclude="secret")
    restore(job, old)
    job.source.run("INSERT INTO t VALUES ('new')")
    job.sync()
    assert job.target.run("SELECT count(*), count(secret) FROM copy") == [(11, 0)]


def test_another_table_under_the_mirrors_name_loses_no_row_unasked(job):
    mirror(job)
    job.target.run("DROP TABLE copy; CREATE TABLE copy AS SELECT 77 AS id, 'theirs' AS note")
    assert "into.missing is needed" in job.fails(status=2, notices=1)


@pytest.mark.parametrize("watermark", ["xmin", None])
def test_a_new_installation_goes_on_with_the_mirror(job, tmp_path, new_database, watermark):
    job.source.run(KEYED)
    job.sync(table="t", watermark=watermark)
    job.source.run("DELETE FROM t WHERE id = 1")
    with Site(tmp_path, new_database()) as site:
        successor = Job(site, job.source, job.target, job.api)
        successor.name = job.name
        assert successor.counts(table="t", watermark=watermark) == {"read": 9, "unchanged": 9, "deleted": 1}


def test_a_table_that_was_dropped_between_two_installations_is_a_mirror_for_a_third(job, tmp_path, new_database):
    mirror(job)
    job.target.run("DROP TABLE copy")
    for row in 1, 2:
        job.source.run(f"DELETE FROM t WHERE id = {row}")
        (tmp_path / str(row)).mkdir()
        with Site(tmp_path / str(row), new_database()) as site:
            successor = Job(site, job.source, job.target, job.api)
            successor.name = job.name
            successor.sync(table="t", watermark="xmin")
        job.assert_copied()


def test_an_installation_with_another_source_does_not_take_the_table(job, tmp_path, new_database):
    mirror(job)
    with Site(tmp_path, new_database()) as site:
        rival = Job(site, new_database(), job.target, job.api)
        rival.name = job.name
        rival.source.run("CREATE TABLE t AS SELECT 77 AS id, 'theirs' AS note")
        site.run("migrate")
        assert "Another installation has written the table" in rival.fails(table="t", key="id", status=2)


def test_a_new_field_does_not_overwrite_the_users_column_unless_it_is_declared(job):
    mirror(job)
    job.target.run("ALTER TABLE copy ADD tier text DEFAULT 'mine'")
    job.source.run("ALTER TABLE t ADD tier text DEFAULT 'theirs'")
    assert 'the new field "tier", which would overwrite your own column' in job.fails(notices=1)
    job.sync(columns={"tier": "text"})
    job.assert_copied()


@pytest.mark.parametrize("rule", ["NO ACTION", "CASCADE"])
def test_unique_values_pass_between_rows_that_others_refer_to(job, rule):
    job.target.run("CREATE TABLE copy (id int PRIMARY KEY, note text NOT NULL, mine int); "
                   "CREATE UNIQUE INDEX ON copy (lower(note));"
                   f"CREATE TABLE child (id int REFERENCES copy ON DELETE {rule})")
    mirror(job)
    job.target.run("INSERT INTO child VALUES (1), (2); UPDATE copy SET mine = id")
    job.source.run("UPDATE t SET note = 3 - id WHERE id < 3; UPDATE t SET id = 40 WHERE id = 4")
    assert {name: count for name, count in job.counts().items() if name in ("written", "deleted")} == \
        {"written": 3, "deleted": 1}
    assert job.target.contents("(SELECT id, note FROM copy)") == job.source.contents("t")
    assert job.target.run("SELECT id, mine FROM child JOIN copy USING (id) ORDER BY id") == [(1, 1), (2, 2)]


def test_rows_may_refer_to_new_rows_and_stop_referring_to_deleted_ones(job):
    table = "CREATE TABLE {0} (id int PRIMARY KEY, boss int REFERENCES {0} ON DELETE CASCADE);"
    job.target.run(table.format("copy"))
    mirror(job, table.format("t") + "INSERT INTO t VALUES (1, NULL), (2, 1)")
    job.source.run("INSERT INTO t VALUES (3, NULL); UPDATE t SET boss = 3 WHERE id = 2; DELETE FROM t WHERE id = 1")
    assert job.counts() == {"read": 2, "written": 2, "deleted": 1}
    job.assert_copied()


def test_a_new_column_holds_readers_up_neither_behind_a_transaction_nor_for_the_merge(job):
    mirror(job)
    analyst = job.target.begin("TABLE copy")
    job.source.run("ALTER TABLE t ADD tier text DEFAULT 'basic'")
    job.site.arm("publish.applied")
    run = job.start()
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'copy'::regclass AND NOT granted"
    wait_for(lambda: job.target.value(waiting))
    job.target.run("SET lock_timeout = '10s'")
    assert job.target.value("SELECT count(*) FROM copy") == 10

    analyst.close()
    publisher = job.site.await_hit("publish.applied")
    assert job.target.run("SELECT count(*), count(tier) FROM copy") == [(10, 0)]
    send(publisher, signal.SIGCONT)
    assert job.site.await_run(run)["state"] == "succeeded"
    job.assert_copied()


def test_an_older_snapshot_does_not_see_the_table_as_empty_after_a_change_of_type(job):
    mirror(job)
    reader = job.target.begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    job.source.run("ALTER TABLE t ALTER id TYPE bigint")
    job.sync()
    assert job.target.types("copy")["id"] == "bigint" and reader.contents("copy") == job.source.contents("t")
    assert job.counts() == {}


def test_a_table_that_cannot_be_frozen_changes_only_types_that_need_no_rewrite(job):
    mirror(job, KEYED + "ALTER TABLE t ALTER note TYPE varchar(5)")
    job.target.run("CREATE TABLE child (id int REFERENCES copy)")
    job.source.run("ALTER TABLE t ALTER id TYPE bigint, ALTER note TYPE varchar(9)")
    job.sync()
    assert job.target.types("copy") == {"id": "integer", "note": "character varying(9)"}
    job.source.run("INSERT INTO t VALUES (5000000000)")
    assert "could not become bigint (the table has a foreign key from child" in job.fails()


def test_a_large_load_into_a_table_that_was_analyzed_while_small_is_linear_and_analyzed(job):
    job.target.run("CREATE TABLE copy (id int PRIMARY KEY, note text)")
    mirror(job, KEYED + "DELETE FROM t WHERE id > 1")
    job.target.run("ANALYZE copy")
    job.source.run("INSERT INTO t SELECT generate_series(2, 3000)")
    job.sync(after="CREATE TABLE work AS SELECT pg_stat_get_xact_tuples_returned('copy'::regclass) AS rows")
    assert job.target.value("TABLE work") < 10 * 3000
    assert job.target.value("SELECT reltuples FROM pg_class WHERE oid = 'copy'::regclass") == 3000


def test_a_publication_for_all_tables_breaks_nothing_and_is_sent_no_staging(job, server):
    server.admin("CREATE PUBLICATION everything FOR ALL TABLES", job.target.name)
    mirror(job, KEYLESS, after="CREATE TABLE IF NOT EXISTS published AS SELECT tablename FROM pg_publication_tables")
    job.source.run("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD PRIMARY KEY (id)")
    job.sync()
    job.assert_copied()
    job.site.run("verify", job.name)
    assert not [name for name in job.target.column("TABLE published") if name.startswith("stage_")]


def test_the_users_rows_follow_unique_values_that_are_swapped(job):
    mirror(job)
    job.target.run("""ALTER TABLE copy ADD UNIQUE (note);
                      CREATE TABLE mine (n int, note text REFERENCES copy (note) ON UPDATE CASCADE ON DELETE CASCADE);
                      INSERT INTO mine VALUES (1, '1'), (2, '2')""")
    job.source.run("UPDATE t SET note = 3 - id WHERE id < 3")
    job.sync()
    job.assert_copied()
    assert job.target.run("TABLE mine ORDER BY n") == [(1, "2"), (2, "1")]


def test_rows_that_the_tables_own_foreign_key_changes_get_the_sources_values_again(job):
    mirror(job, """CREATE TABLE t (id int PRIMARY KEY, code text, boss text);
                   INSERT INTO t VALUES (1, 'a', NULL), (2, 'b', NULL), (3, 'c', 'a')""")
    job.target.run("ALTER TABLE copy ADD UNIQUE (code), "
                   "ADD FOREIGN KEY (boss) REFERENCES copy (code) ON UPDATE CASCADE ON DELETE SET NULL")
    job.source.run("UPDATE t SET code = CASE id WHEN 1 THEN 'b' ELSE 'a' END WHERE id < 3")
    job.sync()
    job.assert_copied()


def test_a_foreign_key_that_would_blank_a_mirrored_value_fails_the_run(job):
    mirror(job, """CREATE TABLE t (id int PRIMARY KEY, boss int, active bool);
                   INSERT INTO t VALUES (1, NULL, true), (2, 1, true)""", into={"condition": "active"})
    job.target.run("ALTER TABLE copy ADD FOREIGN KEY (boss) REFERENCES copy ON DELETE SET NULL")
    job.source.run("UPDATE t SET active = false WHERE id = 1")
    assert "copy_boss_fkey" in job.fails(notices=1)


@pytest.mark.parametrize("old, first, value", [("bool", "t", "yes"), ("jsonb", "{}", '{"a":1, "a":2}'),
                                               ("char(5)", "a", "a  ")])
def test_a_column_that_a_view_keeps_from_becoming_text_takes_no_respelled_value(job, old, first, value):
    mirror(job, f"CREATE TABLE t (id int PRIMARY KEY, v {old}); INSERT INTO t VALUES (1, '{first}')")
    job.target.run("CREATE VIEW report AS TABLE copy")
    job.source.run(f"ALTER TABLE t ALTER v TYPE text; INSERT INTO t VALUES (2, '{value}')")
    assert "could not become text" in job.fails(notices=1)
    job.target.run("DROP VIEW report")
    job.sync()
    job.assert_copied()


def test_a_new_field_is_not_lost_behind_the_users_generated_column(job):
    mirror(job)
    job.target.run("ALTER TABLE copy ADD total int GENERATED ALWAYS AS (id * 2) STORED")
    job.source.run("ALTER TABLE t ADD total int DEFAULT 7")
    assert 'your column "total" is generated' in job.fails(notices=1)
    job.sync(columns={"total": "int"})
    assert job.target.value("SELECT total FROM copy WHERE id = 1") == 2


@pytest.mark.slow
def test_a_dump_from_before_a_required_column_was_renamed_is_repaired(job):
    mirror(job, "CREATE TABLE t (id int PRIMARY KEY, old int NOT NULL); INSERT INTO t VALUES (1, 1)")
    before = dump(job)
    job.source.run("ALTER TABLE t RENAME old TO new; INSERT INTO t VALUES (2, 2)")
    job.sync()
    restore(job, before)
    job.sync()
    assert job.target.run("SELECT id, new FROM copy ORDER BY 1") == [(1, 1), (2, 2)]
