"""Real pyarrow and PySpark, reading a source live."""
import datetime
import decimal
import pickle
import subprocess

import pytest

from tests.harness.api import PAGED, page_of
from tests.harness.site import ROOT

PYTHON = ROOT / "build/tools/pyspark/bin/python"
AT = datetime.datetime(1969, 12, 31, 23, 59, 59, 1)
EXACT = {"big": -2 ** 63, "cost": decimal.Decimal("-1234567890123456789012345678.0123456789"), "wide": 0.1 + 0.2,
         "free": "0.10", "flag": True, "name": "é🌱\n", "bytes": b"\x00\xff", "day": datetime.date(1969, 2, 28),
         "at": AT.replace(tzinfo=datetime.timezone.utc), "local": AT, "doc": '{"a": 1.10}'}


def read(job, *args, stdin=b""):
    output = job.site.folder / "read.pickle"
    done = subprocess.run([PYTHON, ROOT / "tests/interop/arrow_readers.py", output, *args], input=stdin, cwd="/",
                          env={**job.site.env, "TZ": "UTC", "PYSPARK_PYTHON": PYTHON}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return pickle.loads(output.read_bytes())


@pytest.fixture
def table(job):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY, big bigint, cost numeric(38, 10), wide float8, free numeric,
                                      flag bool, name text, bytes bytea, day date, at timestamptz, local timestamp,
                                      doc jsonb);
                      INSERT INTO t SELECT generate_series(1, 20000, 2), %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s;
                      INSERT INTO t SELECT generate_series(2, 20000, 2); ANALYZE t""", *EXACT.values())
    job.write(table="t", batch_rows=5000)
    return [{"id": n, **(EXACT if n % 2 else dict.fromkeys(EXACT))} for n in range(1, 20001)]


def test_pyarrow_reads_exact_values(job, table):
    types, rows = read(job, "read_arrow", stdin=job.query("--format", "arrow", "--order", "id", text=False).stdout)
    assert rows == table
    assert types == ["int32", "int64", "decimal128(38, 10)", "double", "string", "bool", "string", "binary",
                     "date32[day]", "timestamp[us, tz=UTC]", "timestamp[us]", "string"]


def test_pyarrow_refuses_a_stream_that_was_cut_off(job):
    job.write(query="SELECT n, 1 / (100000 - n) AS fault FROM generate_series(1, 100000) n")
    with pytest.raises(AssertionError, match="pyarrow"):
        read(job, "read_arrow", stdin=job.query("--format", "arrow", text=False, status=1).stdout)


def test_spark_has_a_partition_for_each_batch(job, table):
    job.api.serve(lambda request: page_of([{"id": n, "tags": ["é"]} for n in range(25)], request))
    job.others["items"] = PAGED
    job.write()
    job.site.run("apply")
    batches = job.site.stream("query.plan", collection=job.name)[1]["result"]["batches"]
    (partitions, rows), items = read(job, "read_spark", ROOT / "examples/spark", job.site.coordinators[0].url,
                                     job.name, "items")
    assert partitions == len(batches) >= 4
    assert sorted(rows, key=lambda row: row["id"]) == \
        [{**row, "at": AT, "doc": '{"a":1.10}'} if row["at"] else row for row in table]
    assert items == (1, [{"id": n, "tags": '["é"]'} for n in range(25)])
