"""The setting mask: raw values stay on the worker, and equal values get equal hashes."""
import hmac
import json

import pytest

from tests.harness.api import reply
from tests.harness.waiting import wait_for
from tests.scenarios.connectors.files.test_parquet import parquet

KEY = "a-key-for-masks-CANARY"


def hashed(text, key=KEY):
    return hmac.new(key.encode(), str(text).encode(), "sha256").hexdigest()


@pytest.fixture(autouse=True)
def mask_key(job):
    job.settings["mask_key"] = KEY


def assert_no_secret(job):
    """In any table of the target, or in the collection's runs."""
    wait_for(lambda: not job.staging())
    tables = job.target.column("SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables "
                               "WHERE schemaname = ANY (%s)", ["public", "tidemark_load"])
    for table in tables:
        assert "private" not in str(job.target.column(f"SELECT t::text FROM {table} t")), table
    assert "private" not in str(job.site.database.column(
        "SELECT r::text FROM tidemark.run r WHERE collection = %s", job.name))


# A type, a value of it, and the text that is hashed.
SPELLINGS = [
    ("int", "-5", "-5"), ("bigint", "5", "5"), ("numeric(9,2)", "5", "5"), ("numeric", "-0.00001230", "-0.0000123"),
    ("numeric", "120000000", "120000000"), ("float8", "1.5", "1.5"), ("real", "5", "5"), ("bool", "t", "true"),
    ("real", "1e6", "1000000"), ("float8", "-1.25e-5", "-0.0000125"), ("float8", "-0", "0"),
    ("char(5)", "ab", "ab"), ("varchar(9)", "é\t\\N\n", "é\t\\N\n"), ("text", "", ""),
    ("bytea", "\\x00ff", "\\x00ff"), ("date", "1999-01-31", "1999-01-31"), ("date", "infinity", "infinity"),
    ("time", "12:00:00.50", "12:00:00.5"), ("timestamp", "2024-01-31 12:00", "2024-01-31T12:00:00"),
    ("jsonb", '{"a":1}', '{"a": 1}'), ("timestamptz(3)", "2024-01-31 13:00:00.50+01", "2024-01-31T12:00:00.5Z"),
    ("uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
]


@pytest.mark.parametrize("extra", [[], [("inet", "10.0.0.1", "10.0.0.1")]], ids=["binary", "text"])
def test_each_type_is_hashed_by_its_documented_text(job, extra):
    cases = SPELLINGS + extra
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(cases))
    job.source.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t (id) VALUES (2)")
    job.source.run(f"INSERT INTO t VALUES (1{', %s' * len(cases)})", *(case[1] for case in cases))
    expected = [(1, *(hashed(case[2]) for case in cases)), (2, *[None] * len(cases))]
    masks = {f"c{n}": "hash" for n in range(len(cases))}
    job.sync(table="t", mask=masks)
    assert job.target.run("TABLE copy ORDER BY id") == expected

    # Rows that landed raw, and that the source has lost since, get the same hashes.
    job.target.run("DROP TABLE copy")
    job.sync(mask=None, into={"missing": "keep"})
    job.source.run("TRUNCATE t")
    job.sync(mask=masks)
    assert job.target.run("TABLE copy ORDER BY id") == expected


def test_a_mirror_with_a_hashed_key_follows_changes_of_its_rows_masks_and_key(job):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY, email varchar(20), ssn text NOT NULL, n int);
                      INSERT INTO t SELECT g, 'private' || g, 'private', 0 FROM generate_series(1, 200) g""")

    def assert_masked(key=KEY):
        assert set(job.target.run("TABLE copy")) == {
            (hashed(id, key), hashed(email, key), "[redacted]", n) for id, email, _, n in job.source.run("TABLE t")}
        assert_no_secret(job)

    job.sync(table="t", watermark="xmin")
    job.sync(mask={"id": "hash", "email": "hash", "ssn": "redact"})
    assert_masked()
    job.source.run("DELETE FROM t WHERE id = 2; UPDATE t SET n = 1 WHERE id = 3")
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    assert_masked()

    job.site.run("verify", job.name)
    assert "private" not in job.site.run("preview", job.name).stdout
    assert [row["n"] for row in job.rows("--where", f"email={hashed('private3')}")] == [1]
    assert job.rows("--where", "email=private3") == []

    job.sync(mask_key=KEY + "2")
    assert_masked(KEY + "2")
    job.sync(mask=None)
    job.assert_copied()


def test_a_column_that_differs_from_an_entry_only_in_case_does_not_land_raw(job):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'private');
                      CREATE TABLE u AS SELECT id, email AS "Email" FROM t""")
    assert 'has "Email"' in job.fails(status=2, tables=["public.*"], mask={"email": "hash"})
    job.sync(mask={"email": "hash", "Email": "hash"})
    assert job.target.run("TABLE u") == job.target.run("TABLE t") == [(1, hashed("private"))]


def test_a_json_field_in_another_case_lands_raw_only_on_request(job):
    job.api.serve([{"id": 1, "email": "private"}, {"id": 2, "Email": "public"}])
    assert 'has "Email"' in job.fails(status=2, source="api", mask={"email": "hash"})
    job.sync(read_renamed=["Email"])
    assert job.target.run("TABLE copy ORDER BY id") == [(1, hashed("private"), None), (2, None, "public")]


def test_a_json_number_is_hashed_by_its_digits(job):
    job.api.serve(reply(b'[{"id": 1, "n": 1.50E+3}, {"id": 2, "n": 0.015e5}, {"id": 3, "n": 1500}]'))
    job.sync(source="api", mask={"n": "hash"})
    assert job.target.column("SELECT n FROM copy") == [hashed(1500)] * 3


def test_a_masked_enum_leaves_its_type_and_its_indexes_behind(job):
    job.source.run("""CREATE TYPE mood AS ENUM ('private'); CREATE TABLE t (id int PRIMARY KEY, m mood NOT NULL);
                      CREATE INDEX ON t (m); CREATE INDEX ON t (id) WHERE m = 'private';
                      INSERT INTO t VALUES (1, 'private')""")
    job.sync(table="t", into={"indexes": True})
    job.sync(mask={"m": "hash"})
    assert job.target.run("TABLE copy") == [(1, hashed("private"))]
    assert job.target.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'copy'") == 1


def test_a_mask_that_would_miss_its_column_or_defeat_it_is_refused(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, email text, at date); INSERT INTO t VALUES (1, 'private')")
    assert "emial" in job.fails(status=2, table="t", mask={"emial": "hash"})
    assert "Hash it instead" in job.fails(status=2, mask={"id": "redact"})
    assert "which is the watermark" in job.fails(status=2, mask={"at": "hash"}, watermark="at")

    job.sync(mask={"email": "hash"}, watermark="xmin")
    job.source.run("ALTER TABLE t RENAME email TO mail; ALTER TABLE t ADD email text")
    assert 'renamed that column to "mail"' in job.fails(status=2)
    job.sync(mask={"email": "hash", "mail": "hash"})
    assert job.target.run("SELECT mail, email FROM copy") == [(hashed("private"), None)]


def test_each_table_of_a_set_masks_the_columns_that_it_has(job):
    job.source.run("""CREATE TABLE a (who int PRIMARY KEY); CREATE TABLE b (who bigint); CREATE TABLE c (n int);
                      INSERT INTO a VALUES (1), (2); INSERT INTO b TABLE a; INSERT INTO c TABLE a""")
    job.sync(tables=["public.*"], watermark="xmin")
    job.sync(mask={"who": "hash"})
    job.source.run("DELETE FROM a WHERE who = 2; DELETE FROM b WHERE who = 2")
    job.sync()
    assert job.target.run("TABLE a") == job.target.run("TABLE b") == [(hashed(1),)]
    assert job.target.column("TABLE c ORDER BY n") == [1, 2]

    job.write(mask={"who": "hash", "n": "redact"})
    job.site.run("apply")
    assert "[redacted]" in job.site.run("query", f"{job.name}.c").stdout

    job.write(mask={"whom": "hash"})
    assert '"whom", which matches nothing' in job.site.run("sync", job.name, status=2).stderr


def test_records_that_an_api_has_lost_are_masked_with_their_children_and_dead_letters(job):
    def record(id, n=1):
        return {"id": id, "n": n, "taxId": "private", "cards": [{"number": "private", "to": 1}], "score": 1.50}

    job.api.serve([record(1), record(2), record(3, "x")])
    job.sync(source="api", key="id", names="snake_case", columns={"n": "int"}, max_rejected=1,
             into=[{"table": "copy", "missing": "keep"}, {"table": "cards", "unnest": "cards"}])
    job.api.serve([record(2), record(3, "x")])
    assert '"cards.numbr", which no record has' in job.fails(status=2, mask={"cards.numbr": "hash"})

    job.sync(mask={"id": "hash", "tax_id": "redact", "cards.number": "hash", "score": "hash", "rare": "hash"},
             mask_optional="rare")
    assert set(job.target.run("SELECT id, tax_id, score, cards->0->>'number' FROM copy")) == {
        (hashed(id), "[redacted]", hashed(1.5), hashed("private")) for id in (1, 2)}
    assert set(job.target.column("SELECT number FROM cards")) == {hashed("private")}
    assert job.target.column("SELECT record->>'id' FROM tidemark_load.dead_letter") == [hashed(3)]
    assert_no_secret(job)
    assert "private" not in str(job.rows())

    assert "would be there twice" in job.fails(status=2, mask_key=KEY + "2")


def test_a_kept_row_with_a_value_that_was_computed_from_a_raw_one_fails_the_run(job):
    job.api.serve([{"id": 1, "email": "PRIVATE"}, {"id": 2, "email": "PRIVATE"}])
    into = {"projection": {"id": "id", "low": "lower(email)"}, "missing": "keep"}
    job.sync(source="api", key="id", into=into)
    job.api.serve([{"id": 2, "email": "PRIVATE"}])
    assert "a transform may have made from it" in job.fails(status=2, mask={"email": "hash"})
    job.sync(into={**into, "missing": "delete"})
    assert job.target.run("TABLE copy") == [(2, hashed("PRIVATE"))]


def test_files_keep_no_raw_value_even_of_a_line_that_cannot_be_parsed(job, inbox):
    (inbox / "a.csv").write_text("id,phone,email\n1,555,private\n2,,private\n")
    job.sync(files="*.csv", max_rejected=1)
    (inbox / "b.csv").write_text("id,phone,email\n3,556,private\n4,557,private,extra\n5,558,private\n")
    job.sync(mask={"phone": "hash", "email": "redact"})
    (inbox / "a.csv").write_text("id,phone,email\n2,,private\n")
    assert job.counts()["deleted"] == 1
    assert job.target.run("SELECT id, phone FROM copy ORDER BY id") == [(2, None), (3, hashed(556)), (5, hashed(558))]
    assert job.target.value("SELECT count(*) FROM tidemark_load.dead_letter") == 1
    assert_no_secret(job)


def test_parquet_is_masked_beside_an_excluded_column(job, inbox):
    (inbox / "a.parquet").write_bytes(parquet(a=["private", None], id=[1, 2], email=["private", None], n=[7, 8]))
    job.sync(files="*.parquet", exclude="a", mask={"id": "hash", "email": "hash"})
    assert job.target.run("TABLE copy ORDER BY n") == [(hashed(1), hashed("private"), 7), (hashed(2), None, 8)]


def test_odbc_masks_a_value_that_does_not_fit_its_column_too(job, lite):
    lite.executescript("CREATE TABLE t (id integer PRIMARY KEY, pin integer, at integer);"
                       "INSERT INTO t VALUES (1, 7, 1), (2, 'private', 1), (3, 9, 1), (4, NULL, 5000)")
    job.sync(watermark="at", mask={"id": "hash", "pin": "hash"})
    lite.execute("DELETE FROM t WHERE id = 3")
    job.sync()
    assert set(job.target.run("SELECT id, pin FROM copy")) == {
        (hashed(1), hashed(7)), (hashed(2), hashed("private")), (hashed(4), None)}


def test_a_tombstone_finds_its_row_by_the_hashed_key(job, kafka):
    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    for name in "private1", "private2":
        kafka.send({"email": name, "n": 1}, key=json.dumps({"email": name}))
    job.sync(source="bus", topic="events", key="email", mask={"email": "hash"})
    kafka.send(None, key=json.dumps({"email": "private1"}))
    job.sync()
    assert job.target.column("SELECT email FROM copy") == [hashed("private2")]
    assert_no_secret(job)


def test_a_row_whose_hashed_key_changes_keeps_the_value_that_debezium_left_out(job, kafka):
    def send(op, name, doc=None, **headers):
        event = {"before": {"email": name}, "after": doc and {"email": name, "doc": doc}, "source": {}, "op": op}
        kafka.send(event, key=json.dumps({"email": name}),
                   headers={f"__debezium.{header}": json.dumps({"email": value}) for header, value in headers.items()})

    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    send("c", "private1", "private")
    job.sync(source="bus", topic="events", envelope="debezium", mask={"email": "hash", "doc": "hash"})
    send("d", "private1", newkey="private2")
    send("c", "private2", "__debezium_unavailable_value", oldkey="private1")
    job.sync()
    assert job.target.run("TABLE copy") == [(hashed("private2"), hashed("private"))]


def test_a_replay_does_not_hash_again_and_a_new_key_outranks_an_etag(job):
    job.api.serve([{"id": 1, "pin": 7, "n": 1, "tag": "a"}, {"id": 2, "pin": 8, "n": "x", "tag": "a"}])
    job.sync(source="api", key="id", etag="tag", mask={"pin": "hash"}, columns={"n": "int"}, max_rejected=1)
    job.write(columns={"n": "text"})
    job.site.run("apply")
    job.site.run("dead-letters", "replay", job.name)
    assert job.target.column("SELECT pin FROM copy ORDER BY id") == [hashed(7), hashed(8)]
    job.sync(mask_key=KEY + "2")
    assert job.target.column("SELECT pin FROM copy ORDER BY id") == [hashed(7, KEY + "2"), hashed(8, KEY + "2")]


def test_tenants_that_share_a_table_are_each_masked_once(job):
    for tenant in "t1", "t2":
        job.source.run(f"CREATE SCHEMA {tenant}; CREATE TABLE {tenant}.a (id int PRIMARY KEY);"
                       f"INSERT INTO {tenant}.a VALUES (1)")
    job.sync(tables=["t*.*"], watermark="xmin", into={"schema_column": "tenant"})
    job.sync(mask={"id": "hash"})
    assert set(job.target.run("SELECT tenant, id FROM a")) == {("t1", hashed(1)), ("t2", hashed(1))}


def test_a_write_back_sends_the_masked_values(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'private')")
    job.api.serve({})
    job.sync(table="t", target="api", staging="warehouse", into={"request": {"method": "POST", "path": "/people"}},
             mask={"email": "hash"})
    assert hashed("private") in job.api.requests[0].body.decode()
    assert_no_secret(job)
