"""Tenants that share a table, while a migration reaches one of them before the others."""
import pytest

REWRITTEN = "A column of the shared table was given another type, which rewrote the table, so all rows were read."


@pytest.fixture
def tenants(job):
    for tenant in "t1", "t2", "t3":
        job.source.run(f"""CREATE SCHEMA {tenant} CREATE TABLE o (id int PRIMARY KEY, n int, old int);
                           INSERT INTO {tenant}.o VALUES (1, 1, 1)""")
    job.sync(tables=["t*.*"], watermark="xmin", into={"schema_column": "tenant"})
    return job


def test_a_column_that_a_tenant_renames_or_drops_is_null_for_it(tenants):
    tenants.source.run("ALTER TABLE t1.o RENAME old TO new; UPDATE t1.o SET new = 2; ALTER TABLE t2.o DROP old")
    tenants.sync()
    assert tenants.target.run("SELECT tenant, old, new FROM o ORDER BY 1") == \
        [("t1", None, 2), ("t2", None, None), ("t3", 1, None)]
    assert tenants.sync()["rows_read"] == 0


def test_the_other_tenants_are_told_why_a_wider_column_has_them_read_again(tenants):
    tenants.source.run("ALTER TABLE t1.o ALTER n TYPE bigint; INSERT INTO t2.o VALUES (2, 2)")
    tenants.target.run("UPDATE o SET n = 9 WHERE tenant = 't2'")  # The rewrite wipes out the trace of this.
    notices = tenants.sync()["notices"] + tenants.sync()["notices"]
    assert [notice for notice in notices if ".t1.o" not in notice] == \
        [f"{tenants.name}.{tenant}.o: {REWRITTEN}" for tenant in ("t2", "t3")]
    assert tenants.target.column("SELECT n FROM o ORDER BY tenant, id") == [1, 1, 2, 1]
    assert tenants.sync()["rows_read"] == 0


def test_a_tenant_with_another_key_is_named_with_a_remedy(tenants):
    tenants.source.run("ALTER TABLE t2.o DROP CONSTRAINT o_pkey, ADD PRIMARY KEY (id, n); "
                       "INSERT INTO t2.o VALUES (1, 2)")
    complaint = tenants.site.run("sync", tenants.name, status=1).stderr
    assert f"{tenants.name}.t2.o: " in complaint
    assert """but this one's rows have the key ("tenant", "id", "n"). Give all""" in complaint

    tenants.target.run("ALTER TABLE o DROP CONSTRAINT o_pkey")
    tenants.sync()
    assert tenants.target.run("SELECT tenant, n FROM o ORDER BY 1, 2") == [("t1", 1), ("t2", 1), ("t2", 2), ("t3", 1)]
