"""A Kafka topic, beside kcat."""
import json

from tests.bench import tools
from tests.bench.data import PLAIN
from tests.bench.timing import compare
from tests.harness.kafka import Kafka

PARTITIONS = 80  # the mock cluster keeps 5 MB in each


def kcat_and_copy(job):
    """The messages go whole into a table of jsonb, and from there into one with a primary key."""
    steps = [f"{PLAIN.create()}; CREATE TEMP TABLE raw (value jsonb)", "COPY raw FROM STDIN",
             "INSERT INTO t SELECT r.* FROM raw, jsonb_populate_record(NULL::t, value) r"]
    options = " ".join(f'-c "{step}"' for step in steps)
    kcat = f"kcat -C -b {job.source} -t t -e -q -X queued.min.messages=1000000 -X queued.max.messages.kbytes=1000000"
    return job.run("sh", "-c", f"{kcat} | psql -v ON_ERROR_STOP=1 {job.target.url} {options}")


def topic(world):
    with Kafka(t=PARTITIONS) as kafka:
        rows = world.plain.run("SELECT id, to_json(t)::text FROM t")
        for partition in range(PARTITIONS):
            for id, row in rows[partition::PARTITIONS]:
                kafka.producer.produce("t", row, json.dumps(id), partition)
            assert kafka.producer.flush(30) == 0

        def load(tool, **settings):
            return world.first_load(tool, PLAIN, world.plain, "kafka", kafka.url, **settings)

        compare("A topic of 1,000,000 messages", {
            "kcat and COPY": load(kcat_and_copy),
            "Tidemark, with a key": load(tools.tidemark, key="id"),
            "Tidemark, with no key": load(tools.tidemark)})
