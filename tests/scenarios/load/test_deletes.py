"""Rows leave a table only on a tombstone, or for absence from one complete read."""
import pytest

from tests.harness.api import PAGED, page_of

TABLE = "CREATE TABLE t (id int PRIMARY KEY, state text); INSERT INTO t SELECT generate_series(1, 4), 'open';"
FEED = {**PAGED, "key": "id", "resume": {"value": "body.token"},
        "request": {"query": {"after": "${page}", "from": "${resume}"}}}


def rows(job, columns="*"):
    return job.target.run(f"SELECT {columns} FROM copy ORDER BY 1")


def feed(job, records, size=10, **settings):
    job.api.serve(lambda request: {**page_of(records, request, size), "token": "on"})
    return job.counts(**FEED, **settings)


def test_only_a_complete_read_of_a_view_deletes_for_absence(job):
    job.source.run(TABLE)
    job.source.run("CREATE VIEW v AS TABLE t")
    job.sync(table="v", key="id", watermark="id", into={"missing": "delete"})
    job.source.run("DELETE FROM t WHERE id = 2")
    assert "deleted" not in job.counts()
    assert job.counts("--full") == {"read": 3, "unchanged": 3, "deleted": 1}
    job.assert_copied()


def test_a_row_is_marked_once_and_unmarked_when_it_returns(job):
    job.source.run(TABLE)
    job.sync(table="t", into={"missing": "mark"})
    job.source.run("DELETE FROM t WHERE id = 2")
    assert [job.counts().get("deleted"), job.counts().get("deleted")] == [1, None]
    assert job.target.column("SELECT id FROM copy WHERE _tidemark_deleted_at IS NOT NULL") == [2]
    job.source.run("INSERT INTO t VALUES (2, 'open')")
    assert job.counts()["written"] == 1 and rows(job, "count(_tidemark_deleted_at)") == [(0,)]


def test_a_tables_row_can_be_a_tombstone(job):
    job.source.run(TABLE + "UPDATE t SET state = 'gone' WHERE id = 4")
    job.sync(table="t", watermark="xmin", into={"deleted": {"state": "gone"}})
    job.source.run("UPDATE t SET state = 'gone' WHERE id = 1")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    assert rows(job, "id") == [(2,), (3,)]


@pytest.mark.parametrize("size", [1, 2, 10])
@pytest.mark.parametrize("mode", ["merge", "patch"])
def test_deletes_and_upserts_keep_their_order(job, size, mode):
    feed(job, [{"id": "k", "v": 0, "w": 0}, {"id": "m", "v": 0}], into={"mode": mode, "deleted": {"gone": True}})
    feed(job, [{"id": "k", "v": 1}, {"id": "k", "gone": True}, {"id": "k", "v": 2}, {"id": "m", "v": 1},
               {"id": "m", "gone": True}], size)
    assert rows(job, "id, v, w") == [("k", 2, None)]


def test_a_patch_keeps_an_absent_field_and_stores_a_null(job):
    feed(job, [{"id": 1, "a": "a", "b": "b", "c": "c"}], into={"mode": "patch"})
    assert feed(job, [{"id": 1, "a": None}, {"id": 1, "b": "new"}, {"id": 2, "c": "only"}]) == \
        {"read": 3, "written": 2, "superseded": 1}
    assert rows(job) == [(1, None, "new", "c"), (2, None, None, "only")]
    assert feed(job, [{"id": 1, "c": "c"}]) == {"read": 1, "unchanged": 1}


def test_a_scope_confines_deleting_and_lets_two_collections_have_one_key(job):
    job.source.run(TABLE + "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t")
    job.others[f"{job.name}_b"] = {"source": "db", "target": "warehouse", "table": "u",
                                   "into": {"table": "copy", "missing": "delete", "scope": {"crm": "b'"}}}
    assert "Give each an into.scope" in job.fails(table="t", into={"missing": "delete"}, status=2)
    job.write(into={"missing": "delete", "scope": {"crm": "a"}})
    job.site.run("sync")
    job.source.run("DELETE FROM t WHERE id = 1")
    assert job.counts()["deleted"] == 1
    assert job.target.run("SELECT crm, count(*) FROM copy GROUP BY 1 ORDER BY 1") == [("a", 3), ("b'", 4)]


def test_the_shrink_guard_counts_only_the_scopes_rows(job):
    job.source.run(TABLE)
    job.target.run("CREATE TABLE copy (id int, state text, crm text); INSERT INTO copy VALUES (1, 'theirs', 'b')")
    job.sync(query="TABLE t", key="id", into={"missing": "delete", "scope": {"crm": "a"}})
    job.source.run("DELETE FROM t")
    assert "would shrink from 4 rows to 0" in job.fails()
