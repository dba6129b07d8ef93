"""With `watermark: log`, a history has every state that a row had at a commit."""
import os
import random
import signal

import pytest

from tests.harness.history import HISTORY, versions
from tests.harness.log import LogJob
from tests.harness.waiting import wait_for
from tests.scenarios.load.test_masks import KEY, hashed

TABLE = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"

# Values of this length are stored apart from their rows, so an update that leaves one alone does not log it.
LARGE_TABLE = """CREATE TABLE t (id int PRIMARY KEY, note text, large text);
                 ALTER TABLE t ALTER large SET STORAGE EXTERNAL;
                 INSERT INTO t SELECT n, 'a', repeat(n::text, 3000) FROM generate_series(1, 3) n;"""


@pytest.fixture
def job(log_job):
    return log_job


def start(job, sql=TABLE, **settings):
    job.source.run(sql)
    return job.sync(**{"table": "t", "into": HISTORY, **settings})


def commit(job, *transactions):
    for sql in transactions:
        job.source.run(sql)


def test_every_committed_state_is_kept_at_its_commit_time(job):
    start(job, into=[{"table": "copy", **HISTORY}, {"table": "plain"}])
    before = job.source.value("SELECT clock_timestamp()")
    commit(job, "UPDATE t SET note = 'unseen' WHERE id = 1; UPDATE t SET note = 'x' WHERE id = 1; "
                "DELETE FROM t WHERE id = 2")
    after = job.source.value("SELECT clock_timestamp()")
    commit(job, "UPDATE t SET note = note", "UPDATE t SET note = 'a' WHERE id = 1", "INSERT INTO t VALUES (4, NULL)",
           "UPDATE t SET id = 2 WHERE id = 4", "DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (3, 'c')",
           r"INSERT INTO t VALUES (5, E'\\N\t'); UPDATE t SET note = 'B' WHERE id = 2", "DELETE FROM t WHERE id = 5")

    run = job.sync()
    assert run["notices"] == []
    assert [(table["rows_written"], table["rows_deleted"]) for table in run["tables"]] == [(2, 0), (1, 0)]
    assert versions(job, "coalesce(note, 'null')") == {1: ["a", "x", "a"], 2: ["b", None, "null", "B"], 3: ["c"],
                                                       4: ["null", None], 5: ["\\N\t", None]}
    ends = job.target.column("SELECT min(_tidemark_valid_to) FROM copy WHERE id < 3 GROUP BY id")
    assert before < ends[0] == ends[1] < after
    assert job.target.contents("plain") == job.source.contents("t")
    assert job.counts() == {}


@pytest.mark.slow
def test_commits_that_are_older_than_a_version_come_after_it(job):
    start(job)
    job.target.run("UPDATE copy SET _tidemark_valid_from = '2999-01-01'")
    job.sync()
    commit(job, "UPDATE t SET note = 'x'", "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (1, 'y')")
    job.sync()
    assert versions(job) == {1: ["a", "x", None, "y"], 2: ["b", "x"], 3: ["c", "x"]}


def test_states_go_through_masks_and_transforms(job):
    start(job, TABLE + "ALTER TABLE t ADD n text DEFAULT '1'", mask={"note": "hash"}, mask_key=KEY, into=[
        {"table": "copy", **HISTORY, "condition": "n <> '0'", "scope": {"shop": "s"}, "missing": "delete",
         "projection": {"number": "id", "note": "note", "n": "n::int"}},
        {"table": "kept", **HISTORY, "missing": "keep", "deleted": {"n": "2"}}])
    commit(job, *(f"UPDATE t SET {change} WHERE id = 1" for change in ("note = 'x'", "n = 0", "n = 2", "n = 3")),
           "DELETE FROM t WHERE id = 2")
    job.sync()
    a, b, c, x = map(hashed, "abcx")
    assert versions(job, "note, n", key="number") == {1: [(a, 1), (x, 1), None, (x, 2), (x, 3)], 2: [(b, 1), None],
                                                      3: [(c, 1)]}
    assert versions(job, "n", table="kept") == {1: ["1", "1", "0", None, "3"], 2: ["1"], 3: ["1"]}

    commit(job, *(f"UPDATE t SET n = '{n}' WHERE id = 3" for n in ("4", "bad", "5")))
    assert "storing a state that a row had between two runs" in job.fails()
    assert job.sync(max_rejected=1)["notices"] == ["public.copy lacks the states of rows that were rejected (1)."]
    assert versions(job, "n", key="number")[3] == [1, 4, 5]


def test_a_large_value_that_the_log_lacks_is_found_or_its_state_is_left_out(job):
    start(job, LARGE_TABLE, into=[{"table": "copy", **HISTORY},
                                  {"table": "notes", **HISTORY, "projection": {"id": "id", "note": "note"}},
                                  {"table": "computed", **HISTORY,
                                   "projection": {"id": "id", "note": "note", "large": "left(large, 1)"}}])
    commit(job, "UPDATE t SET note = 'b'", "UPDATE t SET id = id + 10 WHERE id < 3", "DELETE FROM t WHERE id = 3",
           "UPDATE t SET large = repeat('9', 3000) WHERE id = 12", "UPDATE t SET note = 'c'", "UPDATE t SET note = 'd'")
    notice, = job.sync()["notices"]

    assert versions(job, "note || left(large, 1)") == {
        1: ["a1", "b1", None], 2: ["a2", "b2", None], 3: ["a3", "b3", None], 11: ["b1", "c1", "d1"],
        12: ["b2", "b9", "c9", "d9"]}
    assert job.target.column("SELECT DISTINCT length(large) FROM copy") == [3000]
    assert versions(job, table="notes")[3] == ["a", "b", None]
    assert versions(job, "note || large", table="computed") == {
        1: ["a1", "b1", None], 2: ["a2", None], 3: ["a3", None], 11: ["b1", "c1", "d1"], 12: ["b9", "c9", "d9"]}
    assert notice.startswith("public.computed lacks") and notice.endswith("ALTER TABLE t REPLICA IDENTITY FULL.")


@pytest.mark.slow
def test_a_generated_column_is_never_wrong(job):
    start(job, TABLE + "ALTER TABLE t ADD loud text GENERATED ALWAYS AS (upper(note)) STORED")
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1")
    notices = job.sync()["notices"]
    if job.source.value("SELECT current_setting('server_version_num')::int") >= 180000:
        assert (versions(job, "loud")[1], notices) == (["A", "X", "Y"], [])
    else:
        assert versions(job, "loud")[1] == ["A", "Y"] and 'does not have the column "loud"' in notices[0]


@pytest.mark.slow
@pytest.mark.parametrize("source", [{"table": "t"}, {"table": None, "tables": ["t"]}], ids=["table", "set"])
def test_states_are_kept_when_the_table_must_be_read_whole(job, source):
    table = "copy" if source["table"] else "t"
    start(job, TABLE + "INSERT INTO t SELECT generate_series(10, 500), 'many'", batch_rows=200, **source)
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1",
           "ALTER TABLE t ADD tier int DEFAULT 7", "UPDATE t SET note = 'z' WHERE id = 1")
    job.sync()
    commit(job, "UPDATE t SET tier = 8 WHERE id = 2", "ALTER TABLE t ALTER tier TYPE bigint",
           "UPDATE t SET tier = 9 WHERE id = 2")
    job.sync()
    commit(job, "UPDATE t SET note = 'C' WHERE id = 3", "TRUNCATE t; INSERT INTO t VALUES (2, 'b', 9)",
           "INSERT INTO t VALUES (3, 'C', 7)")
    job.sync("--allow-shrink")

    found = versions(job, "note, tier", table)
    assert found[1] == [("a", None), ("x", None), ("y", None), ("z", 7), None]
    assert found[2] == [("b", 7), ("b", 8), ("b", 9)]
    assert found[3] == [("c", 7), ("C", 7), None, ("C", 7)] and found[500] == [("many", 7), None]


@pytest.mark.slow
@pytest.mark.parametrize("source", [
    {"table": "t"},
    {"table": None, "tables": ["t"], "into": {}, "overrides": {"t": {"into": HISTORY}}}], ids=["table", "set"])
def test_states_are_kept_by_a_full_read_a_repair_and_a_new_mask(job, source):
    table = "copy" if source["table"] else "t"
    start(job, TABLE + "ALTER TABLE t ADD secret text DEFAULT 'raw'", log_bytes_per_run=65536, **source)

    def set_notes(notes):
        commit(job, *(f"UPDATE t SET note = '{note}' WHERE id = 1" for note in notes))

    set_notes("bc")
    commit(job, "CREATE TABLE long_backlog AS SELECT generate_series(1, 5000)")
    assert job.sync("--full")["notices"] == []
    set_notes("de")
    job.target.run(f"DELETE FROM {table} WHERE id = 3")
    job.sync(log_bytes_per_run=None)
    set_notes("fg")
    job.sync(mask={"secret": "hash"}, mask_key=KEY)
    set_notes("hi")
    job.sync()

    assert versions(job, table=table) == {1: list("abcdefghi"), 2: ["b"], 3: ["c"]}
    assert job.target.column(f"SELECT DISTINCT secret FROM {table}") == [hashed("raw")]

    notices = job.sync("--reload", job.name, columns={"note": {"name": "remark"}})["notices"]
    assert any("lacks any states that rows had between the last run" in notice for notice in notices)


@pytest.mark.slow
def test_a_full_read_does_not_go_on_from_a_slot_that_has_been_moved(job):
    start(job)
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1")
    job.sync("--full")
    commit(job, "UPDATE t SET note = 'lost' WHERE id = 1", "UPDATE t SET note = 'z' WHERE id = 1")
    wait_for(lambda: job.source.run("SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) "
                                    "FROM pg_replication_slots WHERE database = current_database() AND NOT active"))
    assert any("lacks any states" in notice for notice in job.sync("--full")["notices"])
    assert versions(job)[1] == ["a", "x", "y", "z"]


@pytest.mark.slow
def test_a_new_columns_default_is_no_change(job):
    start(job, TABLE + "INSERT INTO t VALUES (4, 'd'), (5, 'e')")
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "ALTER TABLE t ADD tags int[] DEFAULT '{1,2}'",
           "UPDATE t SET note = 'y' WHERE id = 5", "ALTER TABLE t ADD tier int DEFAULT 7, ADD empty text",
           "UPDATE t SET note = note", "UPDATE t SET tier = 8 WHERE id IN (3, 4)", "UPDATE t SET tier = 7 WHERE id = 4")
    job.sync()
    assert versions(job, "note, tier") == {1: [("a", None), ("x", 7)], 2: [("b", 7)], 3: [("c", None), ("c", 8)],
                                           4: [("d", None), ("d", 8), ("d", 7)], 5: [("e", None), ("y", 7)]}


@pytest.mark.slow
def test_states_from_before_a_change_of_type_are_cast_as_old_versions_are(job):
    start(job, TABLE + "ALTER TABLE t ADD r real DEFAULT 0.1, ADD rs real[] DEFAULT '{0.1}', ADD c char(3) DEFAULT 'a',"
                       "ADD b bool DEFAULT true, ADD i inet DEFAULT '10.0.0.1', ADD n int DEFAULT 1",
          mask={"n": "hash"}, mask_key=KEY, into=[{"table": "copy", **HISTORY}, {"table": "second", **HISTORY}])
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = note",
           "ALTER TABLE t ALTER r TYPE float8, ALTER rs TYPE float8[], ALTER c TYPE text, ALTER b TYPE text,"
           "ALTER i TYPE text, ALTER n TYPE bigint", "UPDATE t SET note = 'y' WHERE id = 1")
    job.sync()
    assert versions(job) == versions(job, table="second") == {1: ["a", "x", "y"], 2: ["b"], 3: ["c"]}


@pytest.mark.slow
def test_states_from_before_a_column_was_renamed_are_kept(job):
    start(job)
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1",
           "ALTER TABLE t RENAME note TO old_note; ALTER TABLE t ADD note text",
           "UPDATE t SET note = 'new' WHERE id = 1")
    job.sync()
    assert versions(job, "old_note, note")[1] == [("a", None), ("x", None), ("y", None), ("y", "new")]


@pytest.mark.slow
@pytest.mark.parametrize("source", [{"table": "t"}, {"table": None, "tables": ["t"]}], ids=["table", "set"])
def test_a_retried_batch_lists_each_state_once(site, log_server, new_database, api, source):
    site.start_coordinators()
    site.start_workers()
    job = LogJob(site, log_server.create_database(), new_database(), api)
    start(job, retries=3, **source)

    for moment, notes in [("read.staged", "bc"), ("publish.applied", "de")]:
        commit(job, *(f"UPDATE t SET note = '{note}' WHERE id = 1" for note in notes))
        site.arm(moment)
        run = job.start()
        slot = site.await_hit(moment)
        commit(job, f"UPDATE t SET note = '{notes}' WHERE id = 2")
        os.kill(slot, signal.SIGKILL)
        assert site.await_run(run)["state"] == "succeeded"

    assert job.sync()["notices"] == []
    assert versions(job, table="copy" if source["table"] else "t") == {1: list("abcde"), 2: ["b", "bc", "de"], 3: ["c"]}
    job.source.close()


@pytest.mark.slow
def test_continuous_runs_keep_every_state(site, log_server, new_database, api):
    site.start_coordinators()
    site.start_workers()
    job = LogJob(site, log_server.create_database(), new_database(), api)
    start(job)
    job.write(schedule="continuous")
    site.run("apply")

    notes = []
    for burst in range(10):
        notes += [f"{burst}.{n}" for n in range(20)]
        commit(job, *(f"UPDATE t SET note = '{note}' WHERE id = 1" for note in notes[-20:]),
               "INSERT INTO t VALUES (4, 'brief')", "DELETE FROM t WHERE id = 4")
        wait_for(lambda: versions(job)[1][-1] == notes[-1])

    assert job.sync(schedule=None)["notices"] == []
    job.sync()
    assert versions(job) == {1: ["a", *notes], 2: ["b"], 3: ["c"], 4: ["brief", None] * 10}
    wait_for(lambda: job.staging() == [])
    job.source.close()


@pytest.mark.slow
def test_a_range_cannot_overtake_the_log(job):
    start(job, into={**HISTORY, "missing": "keep"})
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1")
    assert "ahead of the states" in job.site.run("run", job.name, "--from", "1", "--wait", status=2).stderr
    job.sync()
    assert versions(job)[1] == ["a", "x", "y"]


@pytest.mark.slow
def test_one_time_shows_the_tables_of_a_set_as_they_were_together(job):
    """Each transaction moves a unit from `paid` to `owed`, and the backlog is cut into many runs."""
    job.source.run("".join(f"CREATE TABLE {name} (id int PRIMARY KEY, n int); INSERT INTO {name} VALUES (1, 0), (2, 0);"
                           for name in ("paid", "owed", "polled")) + "ALTER TABLE polled REPLICA IDENTITY NOTHING")
    job.sync(tables=["paid", "owed", "polled"], into=HISTORY, log_bytes_per_run=65536)
    assert len({job.target.value(f"SELECT min(_tidemark_valid_from) FROM {name}")
                for name in ("paid", "owed", "polled")}) == 1

    job.sync(tables=["paid", "owed"])
    commit(job, *(f"UPDATE paid SET n = n - 1 WHERE id = {i % 2 + 1};"
                  f"UPDATE owed SET n = n + 1 WHERE id = {i // 300 + 1}"
                  for i in range(600)))
    job.sync()
    assert job.site.database.value("SELECT count(*) FROM tidemark.run WHERE collection = %s AND is_cut", job.name) > 0
    assert job.target.run("""
        WITH versions AS (TABLE paid UNION ALL TABLE owed)
        SELECT total, count(*)
        FROM (SELECT DISTINCT _tidemark_valid_from FROM versions) times (at),
             LATERAL (SELECT sum(n) FROM versions
                      WHERE tstzrange(_tidemark_valid_from, _tidemark_valid_to) @> at) sums (total)
        GROUP BY total""") == [(0, 601)]


@pytest.mark.slow
def test_a_key_that_the_log_does_not_know_gets_the_state_at_each_run(job):
    start(job, TABLE + "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL", key="id")
    commit(job, "UPDATE t SET note = 'x' WHERE id = 1", "UPDATE t SET note = 'y' WHERE id = 1")
    assert any("gets only the state that each row has at a run" in notice for notice in job.sync()["notices"])
    assert versions(job)[1] == ["a", "y"]


def change_randomly(chance, rows):
    """Returns a statement, and makes the same change to `rows`, which is {id: (note, first character of large)}."""
    key, other = chance.sample(range(1, 9), 2)
    note, large = chance.choice("ab"), chance.choice("123")
    if chance.random() < 0.01:
        rows.clear()
        return "TRUNCATE t"
    if key not in rows:
        rows[key] = (note, large)
        return f"INSERT INTO t VALUES ({key}, '{note}', repeat('{large}', 3000))"

    kind = chance.choice(["note", "note", "large", "key", "delete"])
    if kind == "delete":
        del rows[key]
        return f"DELETE FROM t WHERE id = {key}"
    if kind == "key" and other not in rows:
        rows[other] = rows.pop(key)
        return f"UPDATE t SET id = {other} WHERE id = {key}"
    if kind == "large":
        rows[key] = (rows[key][0], large)
        return f"UPDATE t SET large = repeat('{large}', 3000) WHERE id = {key}"
    rows[key] = (note, rows[key][1])
    return f"UPDATE t SET note = '{note}' WHERE id = {key}"


@pytest.mark.parametrize("seed, identity", [(1, "DEFAULT"), pytest.param(2, "FULL", marks=pytest.mark.slow)])
def test_random_transactions_leave_the_history_of_a_model(job, seed, identity):
    chance = random.Random(seed)
    start(job, LARGE_TABLE + f"ALTER TABLE t REPLICA IDENTITY {identity}")
    rows = {key: ("a", str(key)) for key in (1, 2, 3)}
    model = {key: [row] for key, row in rows.items()}

    for _ in range(6):
        for _ in range(chance.randint(1, 40)):
            job.source.run("; ".join(change_randomly(chance, rows) for _ in range(chance.randint(1, 4))))
            for key in model.keys() | rows.keys():
                if model.get(key, [None])[-1] != rows.get(key):
                    model.setdefault(key, []).append(rows.get(key))
        job.sync()
        assert versions(job, "note, left(large, 1)") == model


@pytest.mark.slow
def test_values_of_many_types_arrive_as_a_complete_read_gives_them(job):
    start(job, r"""CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN code AS varchar(3) NOT NULL;
        CREATE TABLE t (first bool, id numeric, state int, m mood, c code, pad char(4), j json, a int[], b bytea,
                        f real, at timestamptz, i interval, p point, PRIMARY KEY (first, id)) PARTITION BY HASH (id);
        CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t VALUES (true, 1.50, 0, 'low', 'a', 'b', '{ "x": 1 }', '[0:1]={1,2}', '\x00ff', 0.1, now(),
                              '-1 month 2 days', '(1.5,2)')""", into={})
    commit(job, "UPDATE t SET state = 0", "UPDATE t SET state = 1", "UPDATE t SET state = 2, m = 'high'")
    job.sync(into=HISTORY)
    job.sync("--full")
    assert versions(job, "state", key="id::text") == {"1.50": [0, 1, 2]}
    assert job.target.value("SELECT count(DISTINCT ROW(c, pad, j, a, b, f, at, i, p)::text) FROM copy") == 1
