"""`watermark: log`: values that the log leaves out or spells in its own way, and keys that move."""
import pytest

from tests.harness.log import LARGE, Case, check_alone, check_in_one_set
from tests.harness.postgres import Database

BODY = LARGE.format(seed=0)
FILL = "INSERT INTO t (id, n, body) SELECT k, 0, " + LARGE.format(seed="k") + " FROM generate_series(1, 9) k"
PLAIN = f"CREATE TABLE t (id int PRIMARY KEY, n int, body text)\n{FILL}"
PARTED = f"""CREATE TABLE t (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id)
             CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (5)
             CREATE TABLE high (body text, n int, id int NOT NULL); ALTER TABLE t ATTACH PARTITION high DEFAULT
             {FILL}"""
MIXED = "UPDATE t SET id = 80 WHERE id = 8; UPDATE t SET n = 1 WHERE id IN (1, 6); DELETE FROM t WHERE id = 9"
SWAP_KEYS = "UPDATE t SET id = -id WHERE id IN (1, 7); UPDATE t SET id = 8 + id WHERE id < 0"


def keyed_by(key_type, *keys):
    rows = ", ".join(f"('{key}', 0, {BODY})" for key in keys)
    return f"CREATE TABLE t (id {key_type} PRIMARY KEY, n int, body text); INSERT INTO t VALUES {rows}"


RESPELL = """UPDATE t SET id = 'A' WHERE id = 'a'
             DELETE FROM t WHERE id = 'b'; INSERT INTO t VALUES ('B', 1, '')
             UPDATE t SET id = 'C' WHERE id = 'c'; DELETE FROM t WHERE id = 'C'"""

CASES = [
    Case("large_value_left_alone", PLAIN, "UPDATE t SET n = 1 WHERE id < 3", 2),
    Case("large_value_of_a_new_row", PLAIN,
         f"INSERT INTO t VALUES (10, 0, {BODY})\nUPDATE t SET n = 1 WHERE id = 10", 1),
    Case("large_value_under_a_new_key", PLAIN, "UPDATE t SET id = 20 WHERE id = 1", 1),
    Case("swapped_keys", PLAIN, SWAP_KEYS, 2),
    Case("swapped_keys_under_full", f"{PLAIN}; ALTER TABLE t REPLICA IDENTITY FULL", SWAP_KEYS, 2),
    Case("swapped_partitions", PARTED, SWAP_KEYS, 2),
    Case("full_on_the_root_alone", f"{PARTED}; ALTER TABLE t REPLICA IDENTITY FULL", MIXED, 3),
    Case("full_on_one_partition", f"{PARTED}; ALTER TABLE high REPLICA IDENTITY FULL", MIXED, 3),
    Case("large_key",
         f"""CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL
             INSERT INTO t SELECT k || left({BODY}, 2400), k FROM generate_series(1, 9) k""",
         "UPDATE t SET n = 0 WHERE n = 1; DELETE FROM t WHERE n = 2; UPDATE t SET id = id || 'x' WHERE n = 3", 2),
    Case("equal_rows",
         f"""CREATE TABLE t (n int, body text, doc json); ALTER TABLE t REPLICA IDENTITY FULL
             INSERT INTO t SELECT k % 2, {BODY}, NULL FROM generate_series(1, 10) k""",
         """DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE n = 0 LIMIT 2)
            UPDATE t SET doc = '{}' WHERE ctid IN (SELECT ctid FROM t WHERE n = 1 LIMIT 2)
            INSERT INTO t VALUES (NULL, NULL, NULL), (NULL, NULL, NULL)""", 4),
    Case("generated_column", f"{PLAIN}; ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED",
         "UPDATE t SET n = 4, body = '' WHERE id = 1; INSERT INTO t VALUES (10, 5)", 2),
    Case("generated_column_under_full",
         f"{PLAIN}; ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED, REPLICA IDENTITY FULL",
         "UPDATE t SET n = 4 WHERE id = 1; DELETE FROM t WHERE id = 2", 1),
    Case("respelled_number", keyed_by("numeric", "1.0", "2.0", "3.0", "4.0"),
         """UPDATE t SET id = 1.00 WHERE id = 1
            DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2.000, 1, '')
            UPDATE t SET id = 3 WHERE id = 3; DELETE FROM t WHERE id = 3""", 2),
    Case("respelled_citext", "CREATE EXTENSION citext\n" + keyed_by("citext", *"abcd"), RESPELL, 2),
    Case("respelled_under_a_collation",
         "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)\n"
         + keyed_by("text COLLATE caseless", *"abcd"), RESPELL, 2),
    Case("key_whose_operators_are_in_another_schema", "CREATE EXTENSION ltree\n" + keyed_by("ltree", "a.b", "c"),
         "UPDATE t SET n = 1 WHERE id = 'c'", 1),
    Case("key_that_its_domain_now_refuses",
         "CREATE DOMAIN code AS int\n" + keyed_by("code", 1, 2) + "\nALTER DOMAIN code ADD CHECK (VALUE > 1) NOT VALID",
         "UPDATE t SET n = 1 WHERE id = 1", 1),
    Case("key_of_several_types",
         f"""CREATE TABLE t (a char(3), b timestamptz, c bytea, d int[], n int, body text, PRIMARY KEY (d, c, b, a))
             INSERT INTO t SELECT 'x''', now(), '\\x005c', ARRAY[k], k, {BODY} FROM generate_series(1, 5) k""",
         "UPDATE t SET n = 0 WHERE n < 3; DELETE FROM t WHERE n = 3", 2),
    Case("identity_beside_a_primary_key",
         f"""{PLAIN}; ALTER TABLE t ADD code serial; CREATE UNIQUE INDEX by_code ON t (code)
             ALTER TABLE t REPLICA IDENTITY USING INDEX by_code""",
         f"""{SWAP_KEYS}
             UPDATE t SET id = 20 WHERE id = 2; UPDATE t SET code = 30 WHERE id = 3; DELETE FROM t WHERE id = 4
             DELETE FROM t WHERE id = 5; INSERT INTO t VALUES (5, 1, '')""", 5),
    Case("rolled_back_savepoint", PLAIN,
         "BEGIN; UPDATE t SET n = 1 WHERE id = 1; SAVEPOINT s; TRUNCATE t; INSERT INTO t VALUES (10); ROLLBACK TO s; "
         "SAVEPOINT s; DELETE FROM t WHERE id = 2; RELEASE s; COMMIT\nBEGIN; DELETE FROM t; ROLLBACK", 1),
    Case("upsert", PLAIN, "INSERT INTO t VALUES (1, 1), (10, 1) ON CONFLICT (id) DO UPDATE SET n = 2", 2),
]


def can_run(job, case):
    """Not every build of PostgreSQL has ICU."""
    return "icu" not in case.table or job.source.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i'")


def test_each_table_of_a_set_gets_its_values_without_a_complete_read(log_job):
    check_in_one_set(log_job, [case for case in CASES if can_run(log_job, case)])


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_table_gets_its_values_without_a_complete_read(log_job, case):
    if not can_run(log_job, case):
        pytest.skip("the source has no ICU")
    check_alone(log_job, case)


@pytest.mark.slow
def test_a_transform_sees_a_large_value_that_was_left_alone(log_job):
    job = log_job
    job.source.run(PLAIN.replace("\n", ";"))
    job.sync(table="t", into={"projection": {"*": "*", "size": "length(body) + n"}})
    job.source.run("UPDATE t SET n = 1 WHERE id = 1")
    assert job.counts() == {"read": 1, "written": 1}
    job.assert_copied("(SELECT *, length(body) + n FROM t)")


@pytest.mark.slow
def test_rows_swap_the_values_of_a_column_that_is_unique_in_the_target(either_job):
    job = either_job
    job.follow("CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    job.target.run("ALTER TABLE t ADD UNIQUE (n)")
    job.assert_follows("UPDATE t SET n = -n WHERE id < 3; UPDATE t SET n = 3 + n WHERE id < 3", 2)


@pytest.mark.slow
def test_tables_land_in_spite_of_the_targets_foreign_keys(log_job):
    job = log_job
    job.is_set = True
    link = "ALTER TABLE t ADD FOREIGN KEY (parent) REFERENCES other ON UPDATE CASCADE"
    job.follow("CREATE TABLE t (id int PRIMARY KEY, parent int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 1)")
    job.source.run(link)
    job.target.run(link.removesuffix("ON UPDATE CASCADE"))
    job.assert_follows("INSERT INTO other VALUES (3, 0); INSERT INTO t VALUES (4, 3); "
                       "UPDATE other SET id = 20 WHERE id = 2", 2)
    job.assert_follows("DELETE FROM t WHERE parent = 3; DELETE FROM other WHERE id = 3", 0)


@pytest.mark.slow
def test_the_databases_own_formats_do_not_reach_the_copy(either_job):
    job = either_job
    for setting in ("DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "extra_float_digits = -5",
                    "TimeZone = 'Asia/Kolkata'", "bytea_output = escape", "default_transaction_read_only = on"):
        job.source.run(f"ALTER DATABASE {job.source.name} SET {setting}")
    job.follow("CREATE TABLE t (at timestamptz PRIMARY KEY, day date, span interval, x float8, bytes bytea)")
    job.assert_follows(r"INSERT INTO t VALUES (now(), '2024-02-03', '-1 day -2 hours', pi(), '\x005c0a')", 1)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_in_another_encoding_with_odd_names(either_job, log_server, encoding):
    job = either_job
    job.source.close()
    log_server.admin(f"DROP DATABASE {job.source.name} WITH (FORCE)")
    log_server.admin(f"CREATE DATABASE {job.source.name} OWNER app ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    job.source.connection = Database(job.source.url + "?client_encoding=UTF8").connection

    table, key, body = '"É\'s ""x"".{{table}} %s\\"', '"Clé, ""1"""', '"{{key}}\tü"'
    job.source.run(f"CREATE TABLE {table} ({key} text PRIMARY KEY, n int, {body} text); "
                   f"INSERT INTO {table} SELECT 'é''\\' || k, k, 'ß' || {BODY} FROM generate_series(1, 5) k")
    job.sync(**{"tables": ["public.*"]} if job.is_set else {"table": table})
    job.source.run(f"UPDATE {table} SET n = 0 WHERE n = 1; UPDATE {table} SET {body} = 'ñ' WHERE n = 2; "
                   f"DELETE FROM {table} WHERE n = 3")
    assert job.counts() == {"read": 2, "written": 2, "deleted": 1}
    assert job.target.contents(table if job.is_set else "copy") == job.source.contents(table)
