"""A key that changes is followed, and two rows with one key are never taken for one."""
import pytest

KEYED = "CREATE TABLE t (id int PRIMARY KEY, tenant int NOT NULL, note text);" \
        "INSERT INTO t SELECT n, n, n FROM generate_series(1, 3) n;"


def primary_key(job):
    return job.target.value("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'copy'::regclass")


@pytest.mark.slow_after_first
@pytest.mark.parametrize("change, key", [
    ("ALTER TABLE t RENAME id TO number", "(number)"),
    ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, tenant); INSERT INTO t VALUES (1, 9)", "(id, tenant)"),
    ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD pk serial PRIMARY KEY", "(pk)"),
    ("ALTER TABLE t ALTER id TYPE text", "(id)"),
    ("ALTER TABLE t ALTER id TYPE uuid USING md5(id::text)::uuid", "(id)"),
    ("ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER id DROP NOT NULL;"
     "INSERT INTO t VALUES (1, 1, '1'), (NULL, 1, NULL)", None),
], ids=["renamed", "widened", "replaced", "retyped", "retyped past casting", "dropped"])
def test_a_changed_key_replaces_the_constraint_and_keeps_the_users_values(job, change, key):
    job.source.run(KEYED)
    job.sync(table="t", watermark="xmin")
    job.target.run("ALTER TABLE copy ADD mine text; UPDATE copy SET mine = note")
    job.source.run(change)
    job.sync()
    assert primary_key(job) == (key and f"PRIMARY KEY {key}")
    assert job.target.value("SELECT count(*) FROM copy WHERE mine = note") == 3

    job.source.run("DELETE FROM t WHERE tenant = 2")
    job.sync()
    job.target.run("ALTER TABLE copy DROP mine")
    job.assert_copied()
    assert job.target.types("copy") == job.source.types("t")


def test_a_key_that_is_narrowed_or_added_leaves_one_row_for_each(job):
    job.source.run("CREATE TABLE t (id int, note text); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (NULL, 'c')")
    job.sync(table="t", watermark="xmin")
    job.source.run("DELETE FROM t WHERE note <> 'b'; ALTER TABLE t ADD PRIMARY KEY (id)")
    job.sync()
    job.assert_copied()
    assert primary_key(job) == "PRIMARY KEY (id)"


def test_kept_rows_that_do_not_fit_a_new_key_fail_the_run(job):
    job.source.run("CREATE TABLE t (id int, note text); INSERT INTO t VALUES (1, 'a'), (NULL, 'c')")
    job.sync(table="t", watermark="xmin", into={"missing": "keep"})
    job.source.run("DELETE FROM t WHERE id IS NULL; ALTER TABLE t ADD PRIMARY KEY (id)")
    assert 'its key is now ("id"), which does not fit the rows that it has kept' in job.fails(notices=1)


def test_a_corrected_key_setting_brings_back_the_rows_that_the_old_one_merged(job, inbox):
    (inbox / "a.csv").write_text("id,line\n1,1\n1,2\n")
    job.sync(key="id")
    job.sync("--reload", job.name, key=["id", "line"])
    assert job.target.contents("copy") == ["(1,1)", "(1,2)"] and primary_key(job) == "PRIMARY KEY (id, line)"


def test_columns_that_swap_their_names_keep_their_views_and_rows(job):
    job.source.run(KEYED)
    job.sync(table="t", watermark="xmin")
    job.target.run("CREATE VIEW notes AS SELECT note FROM copy")
    job.source.run("ALTER TABLE t RENAME note TO x; ALTER TABLE t RENAME tenant TO note;"
                   "ALTER TABLE t RENAME x TO tenant")
    assert job.counts() == {"read": 3, "unchanged": 3}
    assert job.target.types("copy") == job.source.types("t") and sorted(job.target.column("TABLE notes")) == list("123")


def test_inherited_rows_with_one_key_fail_the_run(job):
    job.source.run(KEYED + "CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1, 1, 'other')")
    assert job.fails(table="t").endswith(
        'two rows of the source have the key ("id") = (1), and one would be lost. '
        "Set a key that tells them apart or, if they are versions of one row, set into.mode: merge")


def test_a_second_row_with_an_old_key_fails_the_run_though_a_delete_keeps_the_count(job):
    job.source.run(KEYED)
    job.sync(table="t", watermark="xmin", key="tenant")
    job.source.run("INSERT INTO t VALUES (4, 1); DELETE FROM t WHERE id = 2")
    assert 'two rows of the source have the key ("tenant") = (1)' in job.fails(notices=1)


@pytest.mark.parametrize("column, cause", [("citext", "two rows of the source have the key"),
                                           ("text COLLATE caseless", "It may take two keys for one")])
def test_keys_that_only_the_target_takes_for_one_fail_the_run(job, column, cause):
    job.source.run("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')")
    job.target.run("CREATE EXTENSION citext;"
                   "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
                   f"CREATE TABLE copy (id {column} PRIMARY KEY)")
    job.sync(table="t", watermark="xmin")
    job.source.run("INSERT INTO t VALUES ('A'); DELETE FROM t WHERE id = 'b'")
    assert cause in job.fails(notices=1)


def test_a_projection_may_give_one_row_many_times_but_not_two_rows_for_one_key(job):
    job.source.run(KEYED + "INSERT INTO t VALUES (4, 1, '1')")
    tenants = {"projection": {"tenant": "tenant", "note": "note"}, "key": "tenant"}
    assert job.counts(table="t", into=tenants) == {"read": 4, "written": 3, "superseded": 1}
    job.source.run("UPDATE t SET note = 'other' WHERE id = 4")
    assert 'two rows of the source have the key ("tenant") = (1)' in job.fails()


def test_two_keyless_collections_need_scopes_to_share_a_table(job):
    job.source.run("CREATE TABLE a AS SELECT 'x' AS v; CREATE TABLE b AS TABLE a")
    job.sync(table="a")
    first, job.name = job.name, f"{job.name}_b"
    assert f"has no key, and the collection {first} has also written public.copy" in job.fails(table="b", status=2)
