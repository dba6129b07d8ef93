"""The copy of a table follows its deletes on every run, and does not read the table again to do so."""
import pytest

KEYED = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, n FROM generate_series(1, 10) n;"
KEYLESS = "CREATE TABLE t (id int, note text); INSERT INTO t SELECT n / 2, n / 2 FROM generate_series(2, 11) n;"


def mirror(job, sql=KEYED, **settings):
    job.source.run(sql)
    return job.sync(**{"table": "t", "watermark": "xmin", **settings})


def deletes(job):
    return job.site.database.value("SELECT deletes FROM tidemark.status WHERE collection = %s", job.name)


def ids(job, table="copy"):
    return job.target.column(f"SELECT id FROM {table} ORDER BY id")


@pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_deletes_are_found_among_inserts_and_updates_that_keep_the_count(job, table):
    mirror(job, table, batch_rows=2)
    job.source.run("DELETE FROM t WHERE ctid = '(0,1)'; UPDATE t SET id = 20 WHERE ctid = '(0,3)';"
                   "INSERT INTO t VALUES (30, 'new')")
    assert job.counts() == {"read": 2, "written": 2, "deleted": 2}
    job.assert_copied()
    assert job.counts() == {} and deletes(job) == "every_run"


def test_a_new_copy_of_a_keyless_row_does_not_hide_a_delete(job):
    mirror(job, KEYLESS)
    job.source.run("INSERT INTO t VALUES (1, '1'); DELETE FROM t WHERE ctid = '(0,10)'")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    job.source.run("INSERT INTO t VALUES (1, '1')")
    assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied()


def test_keys_are_listed_only_while_rows_are_being_deleted(job):
    def next_read():
        return job.target.value("SELECT next_read FROM tidemark_load.writer")

    mirror(job)
    for change, depth in [("UPDATE t SET note = 'x'", "count"), ("DELETE FROM t WHERE id = 1", "list"),
                          ("SELECT", "count")]:
        job.source.run(change)
        job.sync()
        assert next_read() == depth
    job.assert_copied()


def test_a_small_table_may_be_emptied_and_a_large_one_is_guarded(job):
    mirror(job)
    job.source.run("TRUNCATE t")
    assert job.counts() == {"deleted": 10}
    job.source.run("INSERT INTO t SELECT generate_series(1, 101)")
    job.sync()
    job.source.run("TRUNCATE t")
    assert "would shrink from 101 rows to 0" in job.fails()
    assert job.counts("--allow-shrink") == {"deleted": 101}


def test_partitions_that_come_and_go_are_followed(job):
    mirror(job, "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);" + "".join(
        f"CREATE TABLE p{n} PARTITION OF t FOR VALUES IN ({n}); INSERT INTO t VALUES ({n});" for n in (1, 2, 3)))
    job.source.run("DROP TABLE p1; ALTER TABLE t DETACH PARTITION p2")
    assert job.counts() == {"deleted": 2}
    job.source.run("ALTER TABLE t ATTACH PARTITION p2 FOR VALUES IN (2)")
    assert job.counts() == {"read": 1, "written": 1}


def test_a_row_that_stops_meeting_the_condition_goes_from_that_table_alone(job):
    mirror(job, into=[{"table": "copy"},
                      {"table": "some", "condition": "note <> '1'",
                       "projection": {"number": "id", "n": "upper(note)"}}])
    job.source.run("UPDATE t SET note = '1' WHERE id = 2; DELETE FROM t WHERE id IN (1, 3)")
    assert job.sync()["rows_read"] == 1
    job.assert_copied()
    assert job.target.column('SELECT number FROM "some" ORDER BY 1') == list(range(4, 11))


def test_a_condition_on_another_table_or_the_clock_is_judged_again(job):
    job.target.run("CREATE TABLE wanted AS SELECT 1 AS id")
    mirror(job, into={"condition": "id IN (SELECT id FROM wanted)"})
    job.target.run("UPDATE wanted SET id = 2")
    job.sync()
    assert ids(job) == [2]


@pytest.mark.parametrize("into", [{"projection": {"id": "id * 2"}, "key": "id"}, {"projection": {"id": "id * 2"}}],
                         ids=["computed key", "no key"])
def test_a_transform_that_hides_the_key_costs_a_complete_read_only_when_rows_go(job, into):
    mirror(job, into=into)
    job.source.run("INSERT INTO t VALUES (11)")
    assert job.counts() == {"read": 1, "written": 1}
    job.source.run("DELETE FROM t WHERE id < 10")
    run = job.sync()
    assert ids(job) == [20, 22] and run["notices"][0].startswith("Only a complete read could tell")


def test_marks_follow_on_every_run_too(job):
    mirror(job, into={"missing": "mark"})
    job.source.run("DELETE FROM t WHERE id = 2")
    assert [job.counts(), job.counts()] == [{"deleted": 1}, {}]
    job.source.run("INSERT INTO t VALUES (2, '2'); DELETE FROM t WHERE id = 3")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    assert job.target.column("SELECT id FROM copy WHERE _tidemark_deleted_at IS NOT NULL") == [3]


def test_a_rejected_row_keeps_its_old_version_and_holds_up_no_delete(job):
    mirror(job, columns={"note": "integer"}, max_rejected=5)
    job.source.run("UPDATE t SET note = 'bad' WHERE id = 1; INSERT INTO t VALUES (11, 'bad');"
                   "DELETE FROM t WHERE id = 2")
    assert job.counts() == {"read": 2, "rejected": 2, "deleted": 1}
    assert ids(job) == [1, *range(3, 11)]

    job.source.run("DELETE FROM t WHERE id = 11")
    assert job.counts() == {}
    assert job.target.column("SELECT key FROM tidemark_load.dead_letter") == [["1"]]


def test_a_range_does_not_hide_a_delete(job):
    mirror(job, watermark="id")
    job.source.run("INSERT INTO t VALUES (11); DELETE FROM t WHERE id = 1")
    job.site.run("run", job.name, "--from", 11)
    job.sync()
    job.assert_copied()


def test_a_reload_leaves_no_row_or_value_of_the_old_settings(job):
    mirror(job, KEYLESS)
    job.sync("--reload", job.name, into={"projection": {"id": "id + 100"}})
    assert job.target.contents("copy") == job.source.contents("(SELECT id + 100, NULL FROM t)")


def test_a_view_with_no_key_asks_what_a_reload_is_to_do_with_the_old_rows(job):
    mirror(job, KEYLESS + "CREATE VIEW v AS TABLE t", table="v", watermark="id")
    masked = {"projection": {"id": "id", "note": "md5(note)"}}
    job.write(into=masked)
    assert "into.missing is needed" in job.site.run("sync", "--reload", job.name, status=2).stderr
    assert job.counts(into={**masked, "missing": "delete"}) == {"read": 10, "written": 10, "deleted": 10}


def test_a_column_that_is_excluded_later_is_emptied_with_its_dead_letters(job):
    mirror(job, KEYED + "ALTER TABLE t ADD n text; UPDATE t SET n = 'bad' WHERE id = 1", columns={"n": "integer"},
           max_rejected=1, into={"missing": "keep"})
    job.source.run("DELETE FROM t WHERE id < 3")
    assert 'Column "note" was emptied, because the settings now leave it out.' in job.sync(exclude="note")["notices"]
    assert job.target.run("SELECT count(*), count(note) FROM copy") == [(9, 0)]
    assert job.target.column("SELECT record ? 'note' FROM tidemark_load.dead_letter") == [False]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("settings, expected", [
    ({"into": {"missing": "keep"}}, "never"),
    ({"into": {"mode": "merge"}}, "never"),
    ({"table": "v", "key": "id", "watermark": "id"}, "never"),
    ({"table": "v", "key": "id", "watermark": "id", "into": {"deleted": {"note": "gone"}}}, "tombstones"),
    ({"table": "v", "key": "id", "watermark": "id", "into": {"missing": "delete"}}, "complete_reads"),
])
def test_status_says_where_a_deleted_row_stays(job, settings, expected):
    mirror(job, KEYED + "CREATE VIEW v AS TABLE t", **settings)
    job.source.run("DELETE FROM t WHERE id = 1")
    job.sync()
    assert len(ids(job)) == 10 and deletes(job) == expected
    assert [line.split()[:1] for line in job.site.run("status").stdout.splitlines() if f" {expected} " in line].count(
        [job.name]) == 1


def test_a_table_that_has_kept_rows_is_not_emptied_of_them_unasked(job):
    mirror(job, into={"missing": "keep"})
    job.source.run("DELETE FROM t WHERE id = 1")
    assert job.fails(into={}, status=2, notices=1).endswith(
        "into.missing is needed, because public.copy has rows that the source lacks, 1 in all. They may be wanted. "
        "Set it to delete, mark or keep")
    assert job.counts(into={"missing": "delete"})["deleted"] == 1
    job.source.run("DELETE FROM t WHERE id = 2")
    assert job.counts(into={}) == {"deleted": 1}


def test_a_users_table_is_a_mirror_once_it_holds_only_the_sources_rows(job):
    job.target.run("CREATE TABLE copy (id int, note text); INSERT INTO copy VALUES (77, 'theirs')")
    assert "had other rows first" in mirror(job)["notices"][0]
    job.source.run("DELETE FROM t WHERE id = 1")
    assert job.counts() == {} and deletes(job) == "never"

    job.target.run("DELETE FROM copy WHERE id IN (1, 77)")
    job.sync("--full")
    job.source.run("DELETE FROM t WHERE id = 2")
    assert job.counts() == {"deleted": 1} and deletes(job) == "every_run"


def test_init_says_what_becomes_of_deleted_rows(own_job):
    own_job.source.run(KEYED)
    own_job.site.run("init", "--from", own_job.source.url)
    assert "into: {missing: keep}" in (own_job.site.folder / "tidemark.yaml").read_text()
