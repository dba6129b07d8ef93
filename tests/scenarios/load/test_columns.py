"""Declared columns, names, a frozen schema, and what surrounds a load."""
import datetime

TABLE = """CREATE TABLE t ("Order ID" int PRIMARY KEY, "shipDate" text, price numeric);
           INSERT INTO t VALUES (1, '2024-01-31', 1.5);"""


def test_a_default_fills_an_absent_field_and_not_a_null(job):
    job.api.serve([{"id": 1, "zip": 731, "born": "2001-02-03"}, {"id": 2, "tier": None}])
    job.sync(source="api", key="id", columns={"zip": "text", "born": "date", "tier": {"default": "basic"}})
    assert job.target.run("TABLE copy ORDER BY 1") == [(1, "731", datetime.date(2001, 2, 3), "basic"), (2, *[None] * 3)]


def test_a_tables_columns_can_be_named_and_typed(job):
    job.source.run(TABLE)
    job.sync(table="t", watermark="xmin", names="snake_case",
             columns={"shipDate": "date", "price": {"name": "cost", "type": "numeric(5,1)"}})
    assert job.target.types("copy") == {"order_id": "integer", "ship_date": "date", "cost": "numeric(5,1)"}
    job.source.run("UPDATE t SET price = 1.25")
    assert 'column "cost" is numeric(5,1), which cannot hold "1.25" exactly' in job.fails()
    job.source.run("UPDATE t SET price = 2")
    assert job.counts() == {"read": 1, "written": 1} and job.target.contents("copy") == ["(1,2024-01-31,2.0)"]


def test_a_declaration_that_is_wrong_says_where(job):
    job.source.run(TABLE)
    assert "columns.price has no type that the target knows" in \
        job.fails(table="t", columns={"price": "int); DROP TABLE t; --"}, status=2)
    assert 'Did you mean "price"?' in job.fails(columns={"prise": "int"}, status=2)


def test_names_that_would_collide_are_both_named_in_any_order(job):
    record = {"net$": 1, "net#": 2, "Code": "p", "code": "q"}
    job.api.serve([record, dict(reversed(record.items()))])
    assert 'the fields "net$" and "net#" would both be the column "net"' in job.fails(source="api", names="snake_case")
    job.sync(columns={"net#": {"name": "net_number"}, "Code": {"name": "upper_code"}})
    assert job.target.run("SELECT net, net_number, upper_code, code FROM copy") == [(1, 2, "p", "q")] * 2


def test_a_declared_bigint_does_not_overflow(job):
    job.api.serve([{"id": 18446744073709551617}])
    assert 'column "id" is bigint: bigint out of range' in job.fails(source="api", columns={"id": "bigint"})


def test_a_frozen_schema_gains_no_column_and_changes_no_type(job):
    job.api.serve([{"id": 1, "n": 1}])
    job.sync(source="api", key="id", freeze_schema=True)
    job.api.serve([{"id": 1, "n": 1.5}])
    assert 'column "n" is bigint, which cannot hold "1.5" exactly' in job.fails()
    job.api.serve([{"id": 1, "n": 2, "new": 0}])
    assert 'the new column "new", and freeze_schema is set' in job.fails()


def test_create_only_never_updates(job):
    job.api.serve([{"id": 1, "v": "first"}])
    job.sync(source="api", key="id", into={"mode": "create_only"})
    job.api.serve([{"id": 1, "v": "second"}, {"id": 2, "v": "second"}])
    assert job.counts() == {"read": 2, "written": 1, "unchanged": 1}


def test_sql_before_and_after_lands_with_the_rows_or_not_at_all(job):
    job.source.run(TABLE)
    job.target.run("CREATE TABLE log (n bigint)")
    job.write(table="t", before="INSERT INTO log VALUES (-1); SET DateStyle = German",
              after=["INSERT INTO log SELECT count(*) FROM copy", "COMMIT"])
    assert "running after: " in job.fails() and not job.target.run("TABLE log")
    job.sync(after="INSERT INTO log SELECT count(*) FROM copy")
    assert job.target.column("TABLE log") == [-1, 1]


def test_then_starts_another_collection_after_a_success_only(job):
    job.source.run(TABLE)
    total = f"{job.name}_total"
    job.others[total] = {"source": "warehouse", "target": "warehouse", "query": "SELECT count(*) FROM copy"}
    job.write(table="missing", then=total)
    assert job.site.json("sync", status=2)[-1]["collection"] == job.name
    job.write(table="t")
    assert [run["collection"] for run in job.site.json("sync")] == [job.name, total]
    assert job.target.value(f"TABLE {total}") == 1


def test_init_makes_one_set_of_the_tables_in_a_database(own_job):
    own_job.source.run(TABLE + "CREATE SCHEMA hr; CREATE TABLE hr.people AS SELECT 1 AS id")
    own_job.site.run("init", "--from", own_job.source.url)
    assert "CANARY" not in (own_job.site.folder / "tidemark.yaml").read_text()
    own_job.site.run("sync", env={"SOURCE_URL": own_job.source.url})
    assert [len(own_job.site.database.contents(table)) for table in ("t", "hr.people")] == [1, 1]
