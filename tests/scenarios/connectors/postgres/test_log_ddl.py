"""`watermark: log`: changes of a table's definition, of which the log says nothing."""
import signal

import pytest

from tests.harness.log import Case, check_alone, check_in_one_set
from tests.harness.site import send

FILL = "INSERT INTO t (id, n) SELECT k, k FROM generate_series(1, 9) k"
PLAIN = f"CREATE TABLE t (id int PRIMARY KEY, n int, m int DEFAULT 0); {FILL}"
KEYLESS = f"CREATE TABLE t (id int, n int); ALTER TABLE t REPLICA IDENTITY FULL; {FILL}"
PARTED = ("CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); "
          "CREATE TABLE low PARTITION OF t FOR VALUES FROM (1) TO (5); "
          f"CREATE TABLE high PARTITION OF t FOR VALUES FROM (5) TO (10); {FILL}")
MOOD = "CREATE TYPE mood AS ENUM ('sad', 'glad')"
ENUM = f"{MOOD}; CREATE TABLE t (id int PRIMARY KEY, n int, mood mood DEFAULT 'sad'); {FILL}"
TOUCH = "UPDATE t SET n = n + 100 WHERE id = 1"
NEW_RANGE = "FOR VALUES FROM (10) TO (20)"
NEW_PARTITION = f"CREATE TABLE new PARTITION OF t {NEW_RANGE}"
ATTACH = f"ALTER TABLE t ATTACH PARTITION new {NEW_RANGE}"


def swap_labels(type_name="mood"):
    renames = ("sad", "spare"), ("glad", "sad"), ("spare", "glad")
    return "; ".join(f"ALTER TYPE {type_name} RENAME VALUE '{old}' TO '{new}'" for old, new in renames)


def swap_columns(a, b):
    return f"ALTER TABLE t RENAME {a} TO spare; ALTER TABLE t RENAME {b} TO {a}; ALTER TABLE t RENAME spare TO {b}"


def while_altered(there, back, change=TOUCH):
    return f"{there}\n{change}\n{back}"


COLUMN_CASES = [
    Case("new_column", PLAIN, f"{TOUCH}\nALTER TABLE t ADD extra int DEFAULT 7", "columns have changed"),
    Case("rewritten", PLAIN, "ALTER TABLE t ALTER n TYPE int USING n * 2", "altered and rewritten"),
    Case("vacuumed", PLAIN, f"{TOUCH}\nVACUUM FULL t\nDELETE FROM t WHERE id = 2", 1),
    Case("reindexed", PLAIN, f"{TOUCH}\nREINDEX TABLE CONCURRENTLY t\nCREATE INDEX ON t (n)", 1),
    Case("new_default", PLAIN, f"{TOUCH}\nALTER TABLE t ALTER m SET DEFAULT 1", 1),
    Case("truncated", PLAIN, f"{TOUCH}\nTRUNCATE t; {FILL} WHERE k > 1", "truncated"),
    Case("made_again", PLAIN, f"DROP TABLE t; {PLAIN} WHERE k > 1", "all rows were read"),
    Case("column_for_a_time", PLAIN, while_altered("ALTER TABLE t ADD spare int", "ALTER TABLE t DROP spare"), 1),
    Case("names_swapped_for_a_time", PLAIN, while_altered(swap_columns("n", "m"), swap_columns("n", "m")),
         "other columns"),
    Case("name_lent_for_a_time", PLAIN,
         while_altered("ALTER TABLE t RENAME m TO spare; ALTER TABLE t ADD m int DEFAULT 7",
                       "ALTER TABLE t DROP m; ALTER TABLE t RENAME spare TO m"), "other columns"),
    Case("made_full", PLAIN, f"{TOUCH}\nALTER TABLE t REPLICA IDENTITY FULL\nUPDATE t SET id = 20 WHERE id = 2", 2),
    Case("key_dropped_for_a_time", PLAIN,
         while_altered("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL",
                       "ALTER TABLE t ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT",
                       "INSERT INTO t VALUES (1, -1); DELETE FROM t WHERE n = -1"), "replica identity"),
    Case("other_identity_for_a_time", PLAIN,
         while_altered("ALTER TABLE t ALTER n SET NOT NULL; CREATE UNIQUE INDEX by_n ON t (n); "
                       "ALTER TABLE t REPLICA IDENTITY USING INDEX by_n",
                       "ALTER TABLE t REPLICA IDENTITY DEFAULT; DROP INDEX by_n",
                       "UPDATE t SET id = 20 WHERE id = 2"), "replica identity"),
    Case("keyed_for_a_time", KEYLESS,
         while_altered("ALTER TABLE t ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT",
                       "ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL"), "replica identity"),
]

TYPE_CASES = [
    Case("label_renamed", ENUM, "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "labels have changed"),
    Case("label_added", ENUM, "ALTER TYPE mood ADD VALUE 'calm'\nUPDATE t SET mood = 'calm' WHERE id = 1", 1),
    Case("label_added_and_renamed", ENUM,
         while_altered("ALTER TYPE mood ADD VALUE 'clam'", "ALTER TYPE mood RENAME VALUE 'clam' TO 'calm'",
                       "UPDATE t SET mood = 'clam' WHERE id = 1"), 1),
    Case("labels_swapped_for_a_time", ENUM, while_altered(swap_labels(), swap_labels()), 1),
    Case("labels_swapped_in_an_array",
         f"{MOOD}; CREATE DOMAIN moods AS mood[]; "
         f"CREATE TABLE t (id int PRIMARY KEY, n int, moods moods DEFAULT '{{sad}}'); {FILL}",
         while_altered(swap_labels(), swap_labels()), 1),
    Case("labels_swapped_in_the_key", f"{ENUM}; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, mood)",
         while_altered(swap_labels(), swap_labels(), "DELETE FROM t WHERE id = 1"), "has been altered"),
    Case("labels_swapped_with_no_key", f"{ENUM}; ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL",
         while_altered(swap_labels(), swap_labels()), "has been altered"),
    Case("attribute_for_a_time",
         "CREATE TYPE pair AS (a int, b int); "
         f"CREATE TABLE t (id int PRIMARY KEY, n int, pair pair); {FILL}; UPDATE t SET pair = (1, 2)",
         while_altered("ALTER TYPE pair ADD ATTRIBUTE c int", "ALTER TYPE pair DROP ATTRIBUTE c"), 1),
]

PARTITION_CASES = [
    Case("partition_created", PARTED, f"{NEW_PARTITION}; INSERT INTO t VALUES (10, 0)", 1),
    Case("empty_partition_attached", PARTED, f"CREATE TABLE new (LIKE t); {ATTACH}\n{TOUCH}", 1),
    Case("partition_attached", PARTED, f"CREATE TABLE new (LIKE t); INSERT INTO new VALUES (10, 0)\n{ATTACH}",
         "partition"),
    Case("partition_made_and_attached_at_once", PARTED,
         f"CREATE TABLE new (LIKE t); INSERT INTO new VALUES (10, 0); {ATTACH}", "partition"),
    Case("partition_detached", PARTED, "ALTER TABLE t DETACH PARTITION low", "partition"),
    Case("partition_dropped", PARTED, f"{TOUCH}\nDROP TABLE low", "partition"),
    Case("partition_truncated", PARTED, "TRUNCATE low", "partition"),
    Case("partition_detached_for_a_time", PARTED,
         while_altered("ALTER TABLE t DETACH PARTITION low",
                       "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (1) TO (5)", "UPDATE low SET n = 0"),
         "partition"),
    Case("partition_for_a_time", PARTED, while_altered(NEW_PARTITION, "DROP TABLE new", "INSERT INTO t VALUES (10, 0)"),
         "partition"),
    Case("new_partition_truncated", PARTED,
         while_altered(NEW_PARTITION, "TRUNCATE new", "INSERT INTO t VALUES (10, 0)"), "partition"),
    Case("new_partition_emptied_while_detached", PARTED,
         while_altered(f"{NEW_PARTITION}; INSERT INTO t VALUES (10, 0); ALTER TABLE t DETACH PARTITION new", ATTACH,
                       "DELETE FROM new"), "partition"),
    Case("partition_of_a_partition", PARTED,
         f"{NEW_PARTITION} PARTITION BY HASH (id)\n"
         "CREATE TABLE leaf PARTITION OF new FOR VALUES WITH (MODULUS 1, REMAINDER 0)\n"
         "INSERT INTO leaf VALUES (10, 0); UPDATE t SET id = 11 WHERE id = 1", 2),
]

CASES = COLUMN_CASES + TYPE_CASES + PARTITION_CASES


@pytest.mark.parametrize("cases", [COLUMN_CASES, TYPE_CASES, PARTITION_CASES], ids=["columns", "types", "partitions"])
def test_a_set_reads_just_those_tables_whole_that_need_it(log_job, cases):
    log_job.settings["allow_shrink"] = True
    check_in_one_set(log_job, cases)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_table_is_read_whole_only_if_it_needs_it(log_job, case):
    log_job.settings["allow_shrink"] = True
    check_alone(log_job, case)


@pytest.mark.slow
def test_a_transaction_that_wrote_before_a_label_was_renamed_commits_after_the_next_run(either_job):
    job = either_job
    job.follow(ENUM)
    writer = job.source.begin("INSERT INTO t VALUES (10, 0, 'sad')")
    job.assert_reads_whole(swap_labels(), "labels have changed")
    job.assert_follows(TOUCH, 1)
    writer.run("COMMIT")
    job.assert_follows(None, 1)


@pytest.mark.slow
def test_an_excluded_column_that_has_had_anothers_name_stays_out(log_job):
    job = log_job
    job.source.run(f"{PLAIN}; ALTER TABLE t ADD secret int DEFAULT 42")
    job.sync(table="t", exclude=["secret"])
    job.source.run(while_altered(swap_columns("m", "secret"), swap_columns("m", "secret")).replace("\n", ";"))
    job.sync()
    job.assert_copied("(SELECT id, n, m FROM t)")


@pytest.mark.slow
@pytest.mark.parametrize("change", ["ALTER TABLE t ADD extra int DEFAULT 7", f"TRUNCATE t; {FILL}"],
                         ids=["altered", "truncated"])
def test_a_table_that_changes_between_the_plan_and_the_read_is_planned_again(either_job, change):
    job = either_job
    job.follow(PLAIN)
    job.source.run(TOUCH)
    job.site.arm("read")
    run = job.start()
    reader = job.site.await_hit("read")
    job.source.run(f"{change}; {TOUCH}")
    send(reader, signal.SIGCONT)

    assert job.site.await_run(run)["state"] == "succeeded"
    if job.is_set:  # its moment was fixed by the plan
        job.sync()
    job.assert_same("t")
    job.assert_follows(TOUCH, 1)


@pytest.mark.slow
def test_two_tables_of_a_set_swap_their_names(log_job):
    job = log_job
    job.is_set = True
    job.follow("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5), (3, 5)")
    job.assert_reads_whole("ALTER TABLE t RENAME TO spare; ALTER TABLE other RENAME TO t; "
                           "ALTER TABLE spare RENAME TO other", "all rows were read", others_too=True)
    job.assert_follows(TOUCH, 1)


@pytest.mark.slow
@pytest.mark.parametrize("case", [TYPE_CASES[index] for index in (0, 1, 3, -1)], ids=lambda case: case.name)
def test_a_history_gets_past_a_type_that_is_altered(log_job, case):
    job = log_job
    case.run(job, case.table)
    job.sync(table=f"{case.name}.t", into={"mode": "history"})
    case.run(job, f"UPDATE t SET n = -1 WHERE id = 2\n{case.change}")
    job.sync()

    columns = ", ".join(job.source.types(f"{case.name}.t"))
    current = f"(SELECT {columns} FROM copy WHERE _tidemark_valid_to IS NULL)"
    assert job.target.contents(current) == job.source.contents(f"{case.name}.t")


@pytest.mark.slow
def test_a_history_does_not_pass_over_a_state_with_a_label_that_is_gone(log_job):
    job = log_job
    case = next(case for case in TYPE_CASES if case.name == "label_added_and_renamed")
    case.run(job, case.table)
    job.sync(table=f"{case.name}.t", into={"mode": "history"})
    case.run(job, case.change)
    assert '"clam". If the value is right, give the enum that label' in job.error()
