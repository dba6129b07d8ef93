"""Changes at the source that leave the counts as they were, and changes of `missing`, which a mirror must follow."""
import pytest

KEYED = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, n FROM generate_series(1, 10) n"
STAMPED = """CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
             INSERT INTO t SELECT n, timestamptz '2020-01-01' + n * interval '1 day' FROM generate_series(1, 10) n"""


def mirror(job, sql=KEYED, **settings):
    job.source.run(sql)
    return job.sync(**{"table": "t", "watermark": "xmin", **settings})


@pytest.mark.parametrize("change", ["UPDATE t SET id = 20 WHERE id = 1",
                                    "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (20, '2019-01-01')"])
def test_a_scan_by_watermark_follows_a_changed_key_and_a_backdated_row(job, change):
    mirror(job, STAMPED, watermark="at", scan="watermark")
    job.source.run(change)
    job.sync()
    job.assert_copied()


def test_a_computed_key_that_no_row_has_any_more_goes(job):
    mirror(job, "CREATE TABLE t (id int PRIMARY KEY, city text); INSERT INTO t VALUES (1, 'Oslo'), (2, 'Rome')",
           into={"key": ["city"], "projection": {"city": "lower(city)"}})
    job.source.run("UPDATE t SET city = 'Oslo' WHERE id = 2")
    job.sync()
    assert job.target.column("TABLE copy") == ["oslo"]


def test_two_rows_with_one_computed_key_do_not_hide_a_delete(job):
    mirror(job, "CREATE TABLE t (id int PRIMARY KEY, mail text); INSERT INTO t VALUES (1, 'a@x'), (2, 'b@x')",
           into={"key": ["mail"], "projection": {"mail": "lower(mail)", "id": "id"}})
    job.source.run("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'A@x')")
    assert "a@x" in job.fails(notices=1)


def test_an_older_version_returns_when_the_newest_is_deleted(job):
    mirror(job, "CREATE TABLE t (id int, v int, PRIMARY KEY (id, v)); INSERT INTO t VALUES (1, 1), (1, 2), (2, 1)",
           watermark="v", key=["id"], into={"mode": "merge", "missing": "delete"})
    job.source.run("DELETE FROM t WHERE v = 2")
    job.sync()
    job.assert_copied()


@pytest.mark.parametrize("missing", [None, "delete", "keep"])
def test_a_row_that_comes_back_loses_its_mark_under_any_setting(job, missing):
    mirror(job, into={"missing": "mark"})
    job.source.run("DELETE FROM t WHERE id = 1")
    job.sync()
    job.source.run("INSERT INTO t VALUES (1, 'back')")
    job.sync(into={"missing": missing})
    assert job.target.run("SELECT note, _tidemark_deleted_at FROM copy WHERE id = 1") == [("back", None)]


def test_marked_rows_are_not_deleted_unasked(job):
    mirror(job, into={"missing": "mark"})
    job.source.run("DELETE FROM t WHERE id < 3")
    job.sync()
    assert "into.missing is needed" in job.fails(into={}, notices=1, status=2)


def test_a_table_that_begins_to_follow_deletes_loses_earlier_edits(job):
    mirror(job, into={"missing": "keep"})
    job.target.run("UPDATE copy SET note = 'edited' WHERE id = 1")
    job.sync()
    job.sync(into={"missing": "delete"})
    job.assert_copied()


def test_with_no_key_the_dead_letter_of_a_deleted_row_goes(job):
    mirror(job, KEYED.replace(" PRIMARY KEY", ""), max_rejected=5)
    job.target.run("ALTER TABLE copy ADD CHECK (note <> 'bad')")
    job.source.run("INSERT INTO t VALUES (11, 'bad')")
    assert job.counts()["rejected"] == 1
    job.source.run("DELETE FROM t WHERE id = 11")
    job.sync()
    assert not job.target.run("TABLE tidemark_load.dead_letter")


@pytest.mark.parametrize("runs_between", [0, 1])
def test_a_column_that_the_source_dropped_keeps_its_values_through_a_reload(job, runs_between):
    mirror(job)
    job.source.run("ALTER TABLE t DROP note")
    for _ in range(runs_between):
        job.sync()
    job.sync("--reload", job.name, into={"condition": "id < 10"})
    assert job.target.value("SELECT count(note) FROM copy") == 9
