"""The events of a running Debezium, which reads a PostgreSQL of its own, in JSON and in Avro."""
import json
import pathlib
import subprocess

import pytest

from tests.harness.kafka import Kafka
from tests.harness.postgres import QUICK, Server
from tests.harness.schema_registry import SchemaRegistry
from tests.interop.servers import TOOLS

SNAPSHOT = r"""
CREATE TABLE typed (id int PRIMARY KEY, price numeric(12, 3), ratio numeric, single real, score float8, born date,
                    seen timestamp, seen_ms timestamp(3), sent timestamptz, clock time, lap interval, token uuid,
                    doc jsonb, photo bytea, words text, yes boolean, fallback text DEFAULT 'a default');
INSERT INTO typed VALUES
    (1, -1.5, 0.001, 0.1, 0.1, '1969-12-31', '2020-01-01 01:02:03.123456', '2020-01-01 01:02:03.123',
     '2020-01-01 01:02:03.123456+02', '23:59:59.999999', '1 year 2 mons 3 days 04:05:06.789', gen_random_uuid(),
     '{"a": 1.10}', '\x00ff', 'é"\', true, 'given');
INSERT INTO typed (id, single, score, born, seen, seen_ms, sent, clock, words) VALUES
    (2, 'NaN', 'Infinity', 'infinity', 'infinity', 'infinity', 'infinity', '24:00', ''),
    (3, 1e-45, '-0', '-infinity', '-infinity', '-infinity', '-infinity', '00:00', '2020-01-01');

CREATE TABLE large (day date, amount numeric(5, 2), n int, words text, photo bytea, doc jsonb,
                    PRIMARY KEY (day, amount));
ALTER TABLE large ALTER words SET STORAGE EXTERNAL, ALTER photo SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL;
CREATE TABLE vectors (id int PRIMARY KEY, n int, vector float8[]);
ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;
CREATE TABLE keyless (id int, words text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE fence (id serial PRIMARY KEY)"""

# Tidemark runs after the snapshot, and after each of these.
CHANGES = ["""
CREATE TEMP TABLE copies AS TABLE typed; UPDATE copies SET id = id + 10; INSERT INTO typed TABLE copies;
INSERT INTO large SELECT date '2020-01-01' + n, 1.5, n, long, long::bytea, to_jsonb(long)
                  FROM generate_series(1, 4) n, repeat(n::text, 3000) long;
UPDATE large SET n = 10 WHERE n = 1;
INSERT INTO vectors VALUES (1, 1, array_fill(0.5, '{900}'));
INSERT INTO keyless VALUES (1, 'a'), (2, 'b'), (3, 'c')""", """
DELETE FROM typed WHERE id = 1;
UPDATE large SET day = day + 100 WHERE n IN (2, 3); UPDATE large SET amount = 2 WHERE n = 2;
UPDATE large SET n = 11 WHERE n = 10; DELETE FROM large WHERE n = 4;
UPDATE vectors SET n = 2;
UPDATE keyless SET id = 4 WHERE id = 1; DELETE FROM keyless WHERE id = 2"""]


@pytest.fixture(scope="module")
def source():
    with Server({**QUICK, "wal_level": "logical"}) as server:
        database = server.create_database()
        database.run(SNAPSHOT)
        database.settings = {"database.hostname": "127.0.0.1", "database.port": str(server.port),
                             "database.user": "postgres", "database.dbname": database.name}
        yield database


@pytest.fixture(scope="module")
def rounds(source):
    """A list of Debezium's records for the snapshot, and one for each of the CHANGES."""
    settings = {**source.settings, "topic.prefix": "shop", "interval.handling.mode": "string"}
    command = [TOOLS / "debezium/bin/python", pathlib.Path(__file__).with_name("debezium_engine.py"),
               json.dumps(settings)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as engine:
        def read_until(table):
            records = []
            for line in engine.stdout:
                if line.startswith("{"):
                    records.append(json.loads(line))
                    if records[-1]["topic"] == f"shop.public.{table}":
                        return records
            raise AssertionError("Debezium has ended")

        try:
            # The first record shows that the snapshot's moment has passed.
            first = read_until("typed")
            source.run("INSERT INTO fence DEFAULT VALUES")
            found = [first + read_until("fence")]
            for changes in CHANGES:
                source.run(f"{changes}; INSERT INTO fence DEFAULT VALUES")
                found.append(read_until("fence"))
            return found
        finally:
            engine.kill()


@pytest.fixture(params=["json", "avro"])
def send(request, job):
    """A function that sends one table's records to the job's topic. A key always goes to the same partition."""
    registry = SchemaRegistry(job.api)

    def send(records, table):
        for record in records:
            if record["topic"] == f"shop.public.{table}":
                registry.answers |= {f"/schemas/ids/{id}": {"schema": text} for id, text in record["schemas"].items()}
                key, value = (part and bytes.fromhex(part) for part in record[request.param])
                kafka.send(value, key=key, headers=record["headers"], partition=sum(key or b"") % 3)

    with Kafka(events=3) as kafka:
        job.connections["bus"] = {"type": "kafka", "url": kafka.url, "schema_registry": {"url": job.api.url}}
        job.settings.update(source="bus", topic="events", envelope="debezium")
        yield send


@pytest.mark.parametrize("table, key", [("typed", None), ("large", None), ("keyless", ["id"])])
def test_the_table_ends_equal_to_the_sources(job, source, rounds, send, table, key):
    for records in rounds:
        send(records, table)
        job.sync(key=key)
    assert job.target.contents("copy") == source.contents(table)


def test_an_unchanged_array_that_comes_as_null_is_not_lost(job, rounds, send):
    send(rounds[1], "vectors")
    job.sync()
    send(rounds[2], "vectors")
    assert "Debezium writes a null also if such an array has not changed" in job.fails()
