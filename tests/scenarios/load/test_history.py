"""mode: history keeps every version of each row that a run has seen."""
import re

import pytest

from tests.harness.broker import Broker
from tests.harness.history import HISTORY, versions
from tests.scenarios.load.test_masks import KEY, hashed

TABLE = "CREATE TABLE t (id int PRIMARY KEY, note text NOT NULL); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"


def start(job, sql=TABLE, **settings):
    job.source.run(sql)
    return job.sync(**{"table": "t", "watermark": "xmin", "into": HISTORY, **settings})


def change(job, sql, *flags, **settings):
    job.source.run(sql)
    return job.counts(*flags, **settings)


def indexes(job):
    return set(job.target.column("SELECT regexp_replace(indexdef, ' INDEX .* btree', '') FROM pg_indexes "
                                 "WHERE tablename = 'copy'"))


@pytest.mark.parametrize("watermark", ["xmin", None])
def test_a_change_opens_a_version_and_a_delete_closes_one(job, watermark):
    start(job, watermark=watermark, into={**HISTORY, "indexes": True}, sql=TABLE + "CREATE UNIQUE INDEX ON t (note)")
    counts = change(job, "UPDATE t SET note = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET note = note;"
                         "INSERT INTO t VALUES (4, 'd')")
    assert counts == {"read": 3, "written": 2, "unchanged": 1, "deleted": 1}
    change(job, "INSERT INTO t VALUES (2, 'b'); UPDATE t SET id = 5 WHERE id = 4")
    assert job.counts("--full") == {"read": 4, "unchanged": 4}

    assert versions(job) == {1: ["a", "A"], 2: ["b", None, "b"], 3: ["c"], 4: ["d", None], 5: ["d"]}
    assert indexes(job) == {"CREATE (note)", "CREATE UNIQUE (id, _tidemark_valid_from)",
                            "CREATE UNIQUE (id) WHERE (_tidemark_valid_to IS NULL)"}
    assert job.site.run("verify", job.name).stdout.endswith("equals the source's 4 rows\n")
    assert job.site.json("preview", job.name)[0]["rows"][0].keys() == {"id", "note"}


def test_a_new_or_wider_column_adds_no_version(job):
    start(job, TABLE + "ALTER TABLE t ADD n int DEFAULT 7, ADD price numeric(5,2) DEFAULT 1.5,"
                       "ADD old int DEFAULT 1, ADD ratio real DEFAULT 0.1")
    change(job, "UPDATE t SET note = 'A' WHERE id = 1")
    change(job, "ALTER TABLE t ADD tier text NOT NULL DEFAULT 'basic', ALTER n TYPE bigint, DROP old,"
                "ALTER price TYPE numeric(9,3), ALTER ratio TYPE float8; UPDATE t SET note = 'B' WHERE id = 2")
    assert versions(job, "note, tier, old") == {1: [("a", None, 1), ("A", "basic", 1)],
                                                2: [("b", None, 1), ("B", "basic", None)], 3: [("c", "basic", 1)]}
    assert job.target.types("copy")["n"] == "bigint"
    job.target.run("ALTER TABLE copy DROP old")

    # Values that the new type cannot take are not given up, as a mirror's would be.
    change(job, "ALTER TABLE t ALTER note TYPE int USING id")
    assert versions(job) == {1: ["a", "A", "1"], 2: ["b", "B", "2"], 3: ["c", "3"]}


@pytest.mark.slow
def test_versions_do_not_go_back_with_the_clock(job):
    start(job)
    job.target.run("UPDATE copy SET _tidemark_valid_from = '2999-01-01'")
    change(job, "UPDATE t SET note = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2")
    change(job, "UPDATE t SET note = 'AA' WHERE id = 1; INSERT INTO t VALUES (2, 'B')")
    assert versions(job) == {1: ["a", "A", "AA"], 2: ["b", "B"], 3: ["c"]}


@pytest.mark.slow
def test_old_versions_may_be_pruned_and_current_ones_are_repaired(job):
    start(job)
    change(job, "UPDATE t SET note = upper(note)")
    job.target.run("DELETE FROM copy WHERE id = 1 AND _tidemark_valid_to IS NOT NULL")
    assert job.counts() == {}

    job.target.run("DELETE FROM copy WHERE id = 2 AND _tidemark_valid_to IS NULL")
    job.site.run("verify", job.name, status=1)
    assert job.counts() == {"read": 3, "written": 1, "unchanged": 2}
    assert versions(job) == {1: ["A"], 2: ["b", None, "B"], 3: ["c", "C"]}


@pytest.mark.slow
def test_the_shrink_guard_counts_current_versions(job):
    start(job, TABLE + "INSERT INTO t SELECT generate_series(4, 101), 'x'")
    change(job, "UPDATE t SET note = 'y'")
    job.source.run("DELETE FROM t WHERE id > 1")
    refusal = job.fails()
    assert "would shrink from 101 rows to 1" in refusal
    job.site.run("retry", re.search(r"run (\d+)", refusal)[1], "--allow-shrink", "--wait")
    assert job.target.run("SELECT count(*), count(_tidemark_valid_to) FROM copy") == [(202, 201)]


def test_a_rejected_row_keeps_its_version_until_it_is_replayed(job):
    start(job, max_rejected=5)
    job.target.run("ALTER TABLE copy ADD CONSTRAINT short CHECK (length(note) < 3), ADD version serial UNIQUE")
    counts = change(job, "UPDATE t SET note = repeat(note, id + 1) WHERE id < 3; INSERT INTO t VALUES (4, 'long')")
    assert (counts["written"], counts["rejected"]) == (1, 2)
    assert versions(job) == {1: ["a", "aa"], 2: ["b"], 3: ["c"]}

    job.target.run("ALTER TABLE copy DROP CONSTRAINT short")
    job.site.run("dead-letters", "replay", job.name)
    assert versions(job) == {1: ["a", "aa"], 2: ["b", "bbb"], 3: ["c"], 4: ["long"]}


def test_a_mask_or_an_exclusion_reaches_old_versions_and_adds_none(job):
    start(job, TABLE + "ALTER TABLE t ADD ssn text DEFAULT 'private'")
    change(job, "UPDATE t SET note = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2")
    job.sync("--reload", job.name, mask={"note": "hash", "id": "hash"}, mask_key=KEY, exclude=["ssn"])
    assert versions(job) == {hashed(1): [hashed("a"), hashed("A")], hashed(2): [hashed("b"), None],
                             hashed(3): [hashed("c")]}
    assert job.target.value("SELECT count(ssn) FROM copy") == 0


@pytest.mark.slow
def test_a_mask_is_refused_if_old_versions_have_what_was_made_from_its_field(job):
    start(job, into={**HISTORY, "projection": {"id": "id", "loud": "upper(note)"}})
    assert "the old versions in public.copy have values" in job.fails(mask={"note": "redact"}, status=2, notices=1)


def test_a_mirror_becomes_a_history_and_goes_back_only_by_hand(job):
    start(job, into={"missing": "mark"})
    change(job, "DELETE FROM t WHERE id = 3")
    job.target.run("CREATE VIEW notes AS SELECT note FROM copy")
    job.source.run("UPDATE t SET note = 'A' WHERE id = 1")
    run = job.sync(into=HISTORY)
    assert (run["rows_read"], run["notices"]) == (1, ["public.copy now keeps the history of its rows."])
    change(job, "INSERT INTO t VALUES (3, 'C')")
    assert versions(job) == {1: ["a", "A"], 2: ["b"], 3: ["c", None, "C"]}

    refusal = job.fails(into={}, status=2)
    job.target.run(re.search("run this in the target: (.*)", refusal)[1])
    job.sync()
    assert job.target.run("SELECT id, note FROM copy ORDER BY id") == [(1, "A"), (2, "b"), (3, "C")]
    assert indexes(job) == {"CREATE UNIQUE (id)"}
    assert job.counts() == {}


@pytest.mark.slow
def test_what_has_no_room_for_versions_is_refused(job):
    start(job, into={})
    job.target.run("CREATE TABLE remarks (id int REFERENCES copy)")
    assert "a foreign key or a view depends on the primary key" in job.fails(into=HISTORY, status=2)
    job.target.run("DROP TABLE remarks; CREATE UNIQUE INDEX one_note ON copy (note)")
    assert "one_note has no room for two versions" in job.fails(status=2)
    job.target.run("DROP INDEX one_note")
    job.sync()

    job.source.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    assert "needs a key" in job.fails(status=2)
    job.source.run("ALTER TABLE t ADD PRIMARY KEY (note)")
    assert 'has changed from ("id") to ("note")' in job.fails(status=2)
    job.target.run("ALTER TABLE copy RENAME TO earlier")
    job.sync()
    assert versions(job, "id", key="note") == {"a": [1], "b": [2], "c": [3]}


def test_settings_that_cannot_keep_a_history_are_refused(job):
    def refusal(**settings):
        job.write(**settings)
        return job.site.run("apply", status=2).stderr

    assert "keeps deleted rows as closed versions" in refusal(table="t", into={**HISTORY, "missing": "mark"})
    assert "needs a table in PostgreSQL" in refusal(target="api", into={**HISTORY, "request": {"path": "/t"}})
    job.others["push"] = {"source": "warehouse", "table": "copy", "target": "api", "into": {"request": {"path": "/t"}}}
    assert "cannot be written back" in refusal(source="api", table=None, request={"path": "/t"}, key="id",
                                               target="warehouse", into=HISTORY)


@pytest.mark.slow
def test_a_history_has_one_writer_and_no_foreign_key_in_a_set(job):
    job.others["other"] = {"source": "db", "target": "warehouse", "table": "t", "into": {"table": "copy", **HISTORY}}
    start(job)
    assert "has also written public.copy" in job.site.run("sync", "other", status=2).stderr

    tables = "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES a); INSERT INTO a VALUES (1);"
    job.source.run(tables)
    job.target.run(tables)
    job.others["linked"] = {"source": "db", "target": "warehouse", "tables": ["a", "b"],
                            "overrides": {"b": {"key": "id", "into": HISTORY}}}
    job.write()
    assert "which old versions cannot meet" in job.site.run("sync", "linked", status=2).stderr


@pytest.mark.slow
def test_child_tables_and_items_follow_the_current_versions(job):
    job.others["each"] = {"source": "api", "target": "warehouse", "for_each": job.name,
                          "request": {"path": "/${parent.note}"}}
    start(job, TABLE + "ALTER TABLE t ADD tags jsonb DEFAULT '[1]'",
          into=[{"table": "copy", **HISTORY}, {"table": "tags", "unnest": "tags"}])
    change(job, "UPDATE t SET note = 'A', tags = '[2]' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert job.target.run("SELECT _parent_id, value FROM tags ORDER BY 1") == [(1, 2), (3, 1)]

    job.api.serve(lambda request: [{"path": request.path}])
    job.site.run("sync", "each")
    assert job.target.column('SELECT path FROM each ORDER BY path COLLATE "C"') == ["/A", "/c"]


def test_one_table_of_a_set_keeps_history_for_all_tenants(job):
    job.source.run("".join(f"CREATE SCHEMA {name}; SET search_path = {name}; {TABLE} CREATE TABLE u AS TABLE t;"
                           for name in ("s1", "s2")))
    job.sync(tables=["s*.*"], watermark="xmin", into={"schema_column": "tenant"})
    job.sync(overrides={"t": {"into": HISTORY}})
    change(job, "UPDATE s1.t SET note = 'A' WHERE id = 1; DELETE FROM s2.t WHERE id > 1; DELETE FROM s1.u")
    assert job.counts() == {}
    assert versions(job, table="t", key="tenant || id") == {"s11": ["a", "A"], "s12": ["b"], "s13": ["c"],
                                                            "s21": ["a"], "s22": ["b", None], "s23": ["c", None]}
    assert job.target.value("SELECT count(*) FROM u") == 3


def test_an_api_that_is_read_whole(job):
    for records in ([{"id": 1, "n": 1}, {"id": 2, "n": 1, "home": {"street": "x", "city": "y"}}],
                    [{"id": 1, "n": 1, "tier": "new"}, {"id": 2, "n": 1.5, "home": {"street": "x", "city": "y"}}],
                    [{"id": 2, "n": 1.5, "home": {"street": "x", "city": "y"}}]):
        job.api.serve(records)
        job.sync(source="api", key="id", into=HISTORY)
    job.sync("--reload", job.name, exclude=["home.street"])
    assert versions(job, "n::text, tier, home") == {1: [("1", "new", None), None],
                                                    2: [("1", None, {"city": "y"}), ("1.5", None, {"city": "y"})]}


def test_a_field_that_has_only_been_null_is_no_new_column(job):
    for records in ([{"id": 1, "ended": None}, {"id": 2}, {"id": 3}],
                    [{"id": 1, "ended": "May"}, {"id": 2, "declared": "June"}, {"id": 3}]):
        job.api.serve(records)
        job.sync(source="api", key="id", columns={"declared": "text"}, into=HISTORY)
    assert versions(job, "concat(ended, declared)") == {1: ["", "May"], 2: ["", "June"], 3: [""]}


@pytest.mark.slow
def test_files_with_late_and_corrected_rows(job, inbox):
    for name, lines in [("1", "1,1,a\n2,1,b\n"), ("2", "1,3,A\n3,3,c\n"), ("3", "1,2,late\n"), ("2", "1,3,A\n")]:
        (inbox / f"{name}.csv").write_text("id,at,note\n" + lines)
        job.sync(key="id", watermark="at", into=HISTORY)
    job.sync("--full")
    assert versions(job) == {1: ["a", "A"], 2: ["b"], 3: ["c", None]}


@pytest.mark.slow
def test_a_topic_with_tombstones(job):
    with Broker() as broker:
        topic = broker.create()
        job.connections["bus"] = {"type": "kafka", "url": broker.url}
        for note in ("a", "A", None, "A"):
            topic.send(note and {"id": "k", "note": note}, key="k")
            topic.send({"id": "m", "note": "same"}, key="m")
            job.sync(source="bus", topic="events", key="id", into=HISTORY)
        job.sync("--full")
    assert versions(job) == {"k": ["a", "A", None, "A"], "m": ["same"]}


@pytest.mark.slow
def test_a_table_through_odbc(job, lite):
    lite.executescript(TABLE)
    job.sync(into=HISTORY)
    lite.executescript("UPDATE t SET note = 'A' WHERE id = 1; DELETE FROM t WHERE id = 2")
    job.sync()
    assert versions(job) == {1: ["a", "A"], 2: ["b", None], 3: ["c"]}
