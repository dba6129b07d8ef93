"""Writing to topics, to other databases and to users' connectors, in runs and live."""
import json

import pytest

from tests.harness.connectors import install
from tests.harness.kafka import Kafka

SINK = """#!/usr/bin/python3 -BS
import json, sys
request = json.loads(input())
if request["hook"] == "describe":
    done = {"protocol": 1, "version": "1", "capabilities": ["write", "write_stream", "remove", "remove_all"],
            "connection": [{"name": "log"}], "target": [{"name": "list", "default": "main"}]}
else:
    entries, done = request.get("rows") or [json.loads(line) for line in sys.stdin], {}
    for entry in entries:
        if entry["row"].get("name") == "bad":
            print(json.dumps({"refuse": {"key": entry["key"], "reason": "no bad names"}}))
    with open(request["connection"]["log"], "a") as log:
        print(request["hook"], request["target"]["list"], *(entry["row"]["id"] for entry in entries), file=log)
print(json.dumps({"done": done}))
"""


@pytest.fixture
def table(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text);"
                   "INSERT INTO t VALUES (1, 'é🌱'), (2, 'bad'), (3, NULL)")
    return {"source": "db", "table": "t", "staging": "warehouse"}


def test_a_topic_gets_keys_headers_tombstones_and_a_dead_letter_topic(job, table):
    with Kafka(events=1, refused=1) as kafka:
        job.connections["bus"] = {"type": "kafka", "url": kafka.url}
        job.source.run("UPDATE t SET name = repeat('x', 2000000) WHERE id = 2")
        into = {"topic": "events", "headers": {"name": "${row.name}", "from": "shop"}, "missing": "delete",
                "dead_letter_topic": "refused"}
        assert job.counts(**table, target="bus", into=into, max_rejected=1) == {"read": 3, "written": 2, "rejected": 1}
        job.source.run("DELETE FROM t WHERE id = 3; UPDATE t SET name = 'b' WHERE id = 2")
        assert job.counts() == {"read": 2, "written": 1, "unchanged": 1, "deleted": 1}
        first, _, *later = kafka.read()
        assert (first.key(), json.loads(first.value())) == (b"1", {"id": 1, "name": "é🌱"})
        assert first.headers()[1:] == [("name", "é🌱".encode()), ("from", b"shop")]
        assert {(message.key(), message.value()) for message in later} == {(b"3", None), (b"2", b'{"id":2,"name":"b"}')}
        assert [message.key() for message in kafka.read("refused")] == [b"2"]


def test_mariadb_takes_exact_values_and_refuses_single_rows(job, erp, table):
    erp.run("CREATE TABLE t (id int PRIMARY KEY, name varchar(2), exact decimal(30, 10), at datetime(6), bytes blob, "
            "flag boolean)")
    job.source.run("ALTER TABLE t ADD exact numeric DEFAULT 12345678901234567890.0123456789, ADD bytes bytea DEFAULT "
                   r"'\x00ff', ADD at timestamptz DEFAULT '2024-01-31 09:00:00.000001+01', ADD flag bool DEFAULT true")
    assert job.counts(**table, target="erp", into={"table": "t", "missing": "delete"}, max_rejected=1) == \
        {"read": 3, "written": 2, "rejected": 1}
    assert erp.run("SELECT name, exact, at, hex(bytes), flag FROM t WHERE id = 1") == \
        [["é🌱", "12345678901234567890.0123456789", "2024-01-31 08:00:00.000001", "00FF", "1"]]
    job.source.run("DELETE FROM t WHERE id = 3; UPDATE t SET name = 'ok'")
    job.sync()
    assert erp.run("SELECT id, name FROM t ORDER BY id") == [["1", "ok"], ["2", "ok"]]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("kind, own, kept, rounded", [
    ("decimal(5, 2)", "numeric", "1.500", "1.005"), ("decimal(5, 2)", "float8", "1e2", "0.00001"),
    ("float", "float8", "0.1", "0.123456789012"), ("time", "time", "10:00", "10:00:00.5"),
    ("date", "timestamp", "2024-01-31", "2024-01-31 10:00")])
def test_a_value_that_the_other_database_would_round_is_refused(job, erp, table, kind, own, kept, rounded):
    erp.run(f"CREATE TABLE t (id int PRIMARY KEY, name text, v {kind})")
    job.source.run(f"ALTER TABLE t ADD v {own} DEFAULT %s; UPDATE t SET v = %s WHERE id = 2", kept, rounded)
    assert job.counts(**table, target="erp", into={"table": "t"}, max_rejected=1)["rejected"] == 1
    assert erp.run("SELECT id FROM t ORDER BY id") == [["1"], ["3"]]


def test_a_lax_mariadb_changes_no_value(job, erp, table):
    erp.run("CREATE TABLE t (id int PRIMARY KEY AUTO_INCREMENT, name varchar(2), n smallint, "
            "exact decimal(3, 1) INVISIBLE) ENGINE = MyISAM")
    job.source.run("ALTER TABLE t ADD n int, ADD exact numeric; TRUNCATE t; INSERT INTO t VALUES (0, '', 1, 1),"
                   "(1, 'abc', 1, 1), (2, 'ab ', 1, 1), (3, 'a', 100000, 1), (4, 'a', 1, 1.25)")
    with erp.defaults(sql_mode="EMPTY_STRING_IS_NULL"):
        assert job.counts(**table, target="erp", into={"table": "t"}, max_rejected=4) == \
            {"read": 5, "written": 1, "rejected": 4}
    assert erp.run("SELECT id, name, n, exact FROM t") == [["0", "", "1", "1.0"]]


def test_two_keys_that_a_collation_takes_for_one_do_not_collapse(job, erp):
    erp.run("CREATE TABLE t (k varchar(2) PRIMARY KEY)")
    assert job.counts(source="db", table=None, query="SELECT unnest('{ab,AB}'::text[]) AS k", key="k", target="erp",
                      into={"table": "t"}, max_rejected=1) == {"read": 2, "written": 1, "rejected": 1}


def test_a_live_write_changes_no_value_and_takes_an_identity_for_a_key(job):
    job.source.run("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n numeric(5, 2), at timestamp)")
    job.write(table="t")
    rows = [{"id": 1}, {"id": 1, "n": "1.5", "at": "2024-01-31 10:00"}, {"id": 1}, {"id": 1, "n": "1.005"},
            {"id": 1, "at": "2024-01-31T10:00+05:00"}]
    assert job.site.run("write", job.name, stdin="\n".join(map(json.dumps, rows)), status=1).stdout == \
        "3 written, 2 refused\n"
    assert job.source.contents("t") == ['(1,1.50,"2024-01-31 10:00:00")']


def test_a_run_prefers_the_stream_hook_and_a_live_write_the_batch_hook(job, table):
    log = job.site.files / f"{job.name}.log"
    install(job, SINK, log=str(log))
    assert job.counts(**table, target=job.name, into={"list": "vip"}, max_rejected=1)["rejected"] == 1
    job.others["direct"] = {"source": job.name, "key": "id"}
    job.write()
    job.site.run("write", "direct", stdin='{"id": 7}\n{"id": 8}')
    job.site.run("write", "direct", "--remove", stdin='{"id": 7}')
    job.site.run("remove-all", "direct", "--yes")
    assert log.read_text().splitlines() == ["write_stream vip 1 2 3", "write main 7 8", "remove main 7",
                                            "remove_all main"]


def test_a_live_write_finds_its_table_whatever_the_collection_reads_and_loads(job, table):
    job.write(query="SELECT id AS number FROM t", into={"key": "number"}, live={"into": {"table": "t"}})
    assert job.site.run("write", job.name, stdin='{"id": 1, "name": "x"}').stdout == "1 written, 0 refused\n"
    assert job.source.contents("t") == ["(1,x)", "(2,bad)", "(3,)"]


def test_live_writes_reach_postgres_and_remove_all_needs_confirming(job, table):
    job.write(table="t")
    done = job.site.run("write", job.name, stdin='{"id": 1, "name": "x"}\n{"id": 4}\n{"id": "y"}\n{"z": 1}', status=1)
    assert done.stdout == "2 written, 2 refused\n"
    job.site.run("write", job.name, "--remove", stdin='{"id": 2}')
    assert job.source.contents("t") == ["(1,x)", "(3,)", "(4,)"]
    assert "--yes" in job.site.run("remove-all", job.name, status=2).stderr and job.source.contents("t")
    job.site.run("remove-all", job.name, "--yes")
    assert not job.source.contents("t")


def test_live_writes_reach_sqlite(job, lite):
    lite.execute("CREATE TABLE t (id integer PRIMARY KEY, name text NOT NULL)")
    job.write()
    job.site.run("write", job.name, stdin='{"id": 1, "name": "a"}\n{"id": 2}\n{"id": 1, "name": "it\'s"}', status=1)
    assert lite.execute("SELECT * FROM t").fetchall() == [(1, "it's")]
