"""Which tables a set takes, where each lands, and the settings that differ between them."""
import pytest

ORDERS = """CREATE SCHEMA {0}; CREATE TABLE {0}.orders (id int PRIMARY KEY, total int);
            INSERT INTO {0}.orders VALUES (1, {1}), (2, {1});"""
TENANTS = ORDERS.format("t1", 100) + ORDERS.format("t2", 200)


def rows_read(run):
    return {table["target_table"]: table["rows_read"] for table in run["tables"]}


def members(job):
    return job.site.database.column("SELECT substr(name, length(family) + 2) FROM tidemark.collection "
                                    "WHERE family = %s ORDER BY 1", job.name)


def refusal(job, command="sync", *names, **settings):
    job.write(**settings)
    return job.site.run(command, *names, status=2).stderr


@pytest.mark.slow
def test_tables_keep_their_schemas_and_never_move(own_job):
    job = own_job
    job.source.run(TENANTS + "CREATE TABLE t1.audit (); CREATE TABLE t2.audit (); CREATE TABLE t2.secret ()")
    run = job.sync(tables=["t1.*", "!audit"], watermark="xmin")
    assert rows_read(run) == {"public.orders": 2}

    job.source.run(ORDERS.format("t3", 300))
    run = job.sync(tables=["!t2.secret", "t*.*", "!*.audit", "!t2.secert"])
    assert rows_read(run) == {"t2.orders": 2, "t3.orders": 2}
    assert run["notices"] == ['The source has no table for "!t2.secert" to leave out.']
    assert members(job) == ["orders", "t2.orders", "t3.orders"]
    assert [job.target.value(f"SELECT sum(total) FROM {table}") for table in ("orders", "t3.orders")] == [200, 600]

    assert rows_read(job.sync(tables=["t3.*"])) == {}
    assert f"--reload {job.name}" in refusal(job, "apply", into={"schema": "public"})

    job.source.run("DROP SCHEMA t3 CASCADE")
    assert "The source has no table that matches, so nothing was read." in job.sync(into=None)["notices"]
    assert job.target.value("SELECT count(*) FROM t3.orders") == 2
    assert 'has "t4.*", which matches nothing' in refusal(job, tables=["t4.*"])


@pytest.mark.slow
@pytest.mark.parametrize("watermark", ["xmin", None])
def test_tenants_share_a_table(own_job, watermark):
    job = own_job

    def assert_copied(*tenants):
        for table in "orders", "log":
            for tenant in tenants:
                assert job.target.run(f"SELECT id, total FROM {table} WHERE tenant = %s ORDER BY 1", tenant) == \
                    job.source.run(f"SELECT id, total FROM {tenant}.{table} ORDER BY 1")

    job.source.run(TENANTS + """CREATE TABLE t1.log AS TABLE t1.orders; CREATE TABLE t2.log AS TABLE t1.orders;
                                ALTER TABLE t1.orders ADD old int NOT NULL DEFAULT 1;
                                ALTER TABLE t2.orders ADD note text DEFAULT 'n', ALTER total TYPE bigint;
                                ALTER TABLE t1.log ALTER total TYPE numeric(5, 2);
                                ALTER TABLE t2.log ALTER total TYPE bigint; UPDATE t2.log SET total = 123456;
                                UPDATE t2.orders SET total = 10000000000 WHERE id = 2""")
    job.sync(tables=["t*.*"], watermark=watermark, into={"schema_column": "tenant"})
    assert_copied("t1", "t2")
    assert job.target.run("SELECT tenant, old, note FROM orders WHERE id = 1 ORDER BY 1") == \
        [("t1", 1, None), ("t2", None, "n")]
    assert "(tenant, id)" in job.target.value("SELECT indexdef FROM pg_indexes WHERE tablename = 'orders'")
    job.sync()  # reads t1.orders again, since widening a column has rewritten its rows

    job.source.run(ORDERS.format("t3", 300) + """CREATE TABLE t3.log AS TABLE t3.orders;
                   DELETE FROM t2.orders WHERE id = 1; DELETE FROM t2.log WHERE id = 1; TRUNCATE t1.orders""")
    run = job.sync()
    assert (run["rows_deleted"], run["notices"]) == (4, [])
    assert_copied("t1", "t2", "t3")
    if watermark:
        assert rows_read(job.sync()) == {}

    job.site.run("verify", job.name)
    job.target.run("UPDATE orders SET total = 0 WHERE tenant = 't2'")
    job.site.run("verify", f"{job.name}.t3.orders")
    job.site.run("verify", f"{job.name}.t2.orders", status=1)

    job.source.run("DROP SCHEMA t3 CASCADE; DELETE FROM t2.log")
    assert any(f"{job.name}.t3.orders: The table has left the source" in notice for notice in job.sync()["notices"])
    assert_copied("t1", "t2")
    assert job.target.value("SELECT count(*) FROM orders WHERE tenant = 't3'") == 2


@pytest.mark.slow
def test_two_tables_never_land_in_one_unasked(own_job):
    job = own_job
    job.source.run(TENANTS)
    assert "matches t1.orders and t2.orders, which would both land in shop.orders" in \
        refusal(job, tables=["t*.*"], watermark="xmin", into={"schema": "shop"})

    job.sync(tables=["t1.*"])
    for name, other in {"set": {"tables": ["t2.*"], "into": {"schema": "shop"}},
                        "plain": {"table": "t2.orders", "into": {"table": "shop.orders"}}}.items():
        job.others = {name: {"source": "db", "target": "warehouse", "watermark": "xmin", **other}}
        assert f"leads to shop.orders, which the collection {job.name}.orders has also written" in \
            refusal(job, "sync", name)
    assert job.target.contents("shop.orders") == job.source.contents("t1.orders")


def test_overrides_add_up_and_reload_only_their_tables(own_job):
    job = own_job
    job.source.run(TENANTS + """ALTER TABLE t2.orders ADD card text DEFAULT 'x', ADD pin text DEFAULT 'y';
                                CREATE TABLE t1.prices AS TABLE t1.orders""")
    overrides = {"orders": {"into": {"missing": "keep"}},
                 "t2.*": {"exclude": "pin", "into": {"condition": "id > 1", "table": "sold"}}}
    job.sync(tables=["t*.*"], watermark="xmin", exclude="card", overrides=overrides)
    job.source.run("DELETE FROM t1.orders WHERE id = 2; DELETE FROM t2.orders; DELETE FROM t1.prices WHERE id = 2")
    assert job.sync()["rows_deleted"] == 1
    assert job.target.run("TABLE t2.sold") == [(2, 200)]

    overrides["*.prices"] = {"batch_rows": 5, "watermark": "xmin"}
    job.sync()
    overrides["*.prices"]["key"] = "id"
    complaint = refusal(job, "apply")
    assert f"of {job.name}.t1.prices changed" in complaint and f"--reload {job.name}" in complaint
    job.site.run("apply", "--reload", job.name)
    assert {table for table, count in rows_read(job.sync()).items() if count} == {"t1.prices"}

    assert 'has "t1.price", which matches nothing' in \
        refusal(job, overrides={**overrides, "t1.price": {"batch_rows": 1}})


@pytest.mark.parametrize("lines, complaint", [
    (['tables: "*"', "overrides:", '  "*.a":', "    schedule: 5m"], "overrides.*.a.schedule belongs to the whole set"),
    (['tables: "*"', "overrides:", '  "*.a":', "    into:", "      mode: fast"], "overrides.*.a.into.mode is"),
    (['tables: ["!a"]'], "tables has no glob that takes tables in"),
    (["table: a", "land: each"], "land is only for a collection with tables"),
    (["table: a", "into:", "  schema_column: tenant"], "into.schema_column is only for a collection with tables")])
def test_a_mistake_is_shown_with_its_line(job, tmp_path, lines, complaint):
    path = tmp_path / "mistake.yaml"
    path.write_text("collections:\n  app:\n    source: local\n" + "".join(f"    {line}\n" for line in lines))
    said = job.site.run("apply", "-f", str(path), status=2).stderr
    assert f"mistake.yaml:{3 + len(lines)}: " in said and complaint in said


def test_partitions_children_and_the_tables_of_extensions(job):
    job.source.run("""CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
                      CREATE TABLE part PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (1);
                      CREATE TABLE parent (id int); CREATE TABLE child (n int) INHERITS (parent);
                      INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2, 2);
                      CREATE TABLE owned AS SELECT 1 AS id""")
    job.source.run("CREATE EXTENSION citext; ALTER EXTENSION citext ADD TABLE owned")
    assert rows_read(job.sync(tables=["*"], watermark="xmin")) == \
        {"public.whole": 1, "public.parent": 2, "public.child": 1}
    assert rows_read(job.sync(tables=["*", "owned"])).get("public.owned") == 1


def test_a_table_that_may_not_be_read_is_left_out_by_init_and_fails_a_run(own_job):
    job, site = own_job, own_job.site
    job.source.run(TENANTS + """CREATE TABLE t1.secret (); REVOKE ALL ON t1.secret FROM app;
                                REVOKE USAGE ON SCHEMA t2 FROM app""")
    site.env["SOURCE_URL"] = job.source.url
    (site.folder / "tidemark.yaml").unlink(missing_ok=True)
    site.run("init", "--from", job.source.url)
    assert 'tables: ["*.*", "!t1.secret", "!t2.orders"]' in (site.folder / "tidemark.yaml").read_text()
    [run] = site.json("sync")
    assert rows_read(run) == {"t1.orders": 2}

    for loss in "REVOKE SELECT ON t1.orders FROM app", "REVOKE USAGE ON SCHEMA t1 FROM app":
        job.source.run(loss)
        said = site.run("sync", status=2).stderr
        assert "GRANT SELECT ON t1.orders TO" in said and 'adding "!t1.orders" to tables' in said
