"""Kafka's protocol as tansu speaks it, a broker in Rust that shares no code with Kafka or with librdkafka."""
import contextlib
import json
import signal
import socket
import subprocess

import pytest

from tests.harness.waiting import free_port, wait_for
from tests.interop.servers import TOOLS

TANSU = TOOLS / "tansu/bin/tansu"

# Debian's client is too old to write to tansu.
PRODUCE = """import json, sys, confluent_kafka
url, rows, options = json.loads(sys.argv[1])
producer = confluent_kafka.Producer({"bootstrap.servers": url})
for row in rows:
    producer.produce(value=json.dumps(row) if len(row) > 1 else None, key=str(row["id"]), **options)
sys.exit(producer.flush(8))"""


class Tansu:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"127.0.0.1:{self.port}"

    def start(self, *options):
        self.process = subprocess.Popen(
            [TANSU, "broker", "--silent", "--listener-url", f"tcp://{self.url}", "--advertised-listener-url",
             f"tcp://{self.url}", "--storage-engine", "sqlite://tansu.db?maintenance_interval=500ms", *options],
            cwd=self.folder)
        wait_for(self.listens)

    def listens(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def run(self, *words):
        subprocess.run([TANSU, *words, "--broker", f"tcp://{self.url}"], check=True, capture_output=True)

    def send(self, *rows, topic="events", partition=0, **options):
        """A row with only an id is sent as a tombstone."""
        request = json.dumps([self.url, rows, {"topic": topic, "partition": partition, **options}])
        subprocess.run([TOOLS / "confluent-kafka/bin/python", "-c", PRODUCE, request], check=True)


@pytest.fixture
def tansu(job, tmp_path):
    broker = Tansu(tmp_path)
    broker.start()
    job.connections["bus"] = {"type": "kafka", "url": broker.url}
    job.settings.update(source="bus", topic="events", key="id")
    yield broker
    broker.kill()


def numbered(*ids, n=1):
    return [{"id": id, "n": n} for id in ids]


def rows(job):
    return dict(job.target.run("SELECT id, n FROM copy"))


def test_a_topic_made_anew_is_noticed_by_its_id(job, tansu):
    tansu.run("topic", "create", "events")
    tansu.send(*numbered(1, 2))
    job.sync()
    assert "id" in job.checkpoint()

    tansu.run("topic", "delete", "events")
    tansu.run("topic", "create", "events")
    tansu.send(*numbered(3, 4, 5))
    assert "its id has changed" in job.fails()
    job.site.run("checkpoint", "set", job.name, '{"p0": 0}')
    job.sync()
    assert sorted(rows(job)) == [1, 2, 3, 4, 5]


def test_the_newest_message_wins_across_partitions_and_topics(job, tansu):
    for topic in "orders.eu", "orders.us":
        tansu.run("topic", "create", topic)
    tansu.send(*numbered(1, 2), topic="orders.us", partition=2, timestamp=1700000000000)
    tansu.send(*numbered(1, n=2), {"id": 2}, topic="orders.eu", timestamp=1700000002000)
    job.sync(topic=None, topics=["orders.*"])
    tansu.send(*numbered(1, 2, 3, n=3), topic="orders.us", timestamp=1700000001000)
    job.sync()
    assert rows(job) == {1: 2, 3: 3}


def test_a_compacted_topic_is_read_whole_after_a_hole_and_absent_keys_go(job, tansu):
    tansu.run("topic", "create", "events", "--config", "cleanup.policy=compact", "--config", "delete.retention.ms=0")
    tansu.send(*numbered(1, 2, 3))
    job.sync()

    # tansu never removes a tombstone, so the row of a lost one is put there by hand.
    job.target.run("INSERT INTO copy (id, n) VALUES (9, 1)")
    tansu.send(*numbered(2, n=2), *numbered(2, n=3))
    wait_for(lambda: len(job.rows()) == 3)
    job.sync()
    assert rows(job) == {1: 1, 2: 3, 3: 1}


@pytest.mark.parametrize("mechanism", ["256", "512"])
def test_scram(job, tansu, mechanism):
    tansu.run("topic", "create", "events")
    tansu.run("user", "create", "app", "right-CANARY", "--mechanism", f"scram{mechanism}")
    tansu.send(*numbered(1))
    tansu.kill()
    tansu.start("--authentication")

    sasl = {"mechanism": f"SCRAM-SHA-{mechanism}", "user": "app", "password": "right-CANARY"}
    job.connections["bus"].update(security="plaintext", sasl=sasl)
    assert job.counts() == {"read": 1, "written": 1}
    job.connections["bus"].update(sasl={**sasl, "password": "wrong-CANARY"}, request_timeout="3s")
    assert "CANARY" not in job.fails()


def test_reads_and_writes_fail_while_the_broker_hangs_or_is_dead_and_then_go_on(job, tansu):
    tansu.run("topic", "create", "events")
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
    job.connections["bus"]["request_timeout"] = "1s"
    job.others["push"] = {"source": "db", "table": "t", "target": "bus", "into": {"topic": "events"}, "retries": 0}
    job.write()
    job.site.run("sync", "push")
    job.sync()

    job.source.run("INSERT INTO t VALUES (2, 1)")
    for stop in lambda: tansu.process.send_signal(signal.SIGSTOP), tansu.kill:
        stop()
        assert "asking bus about events" in job.fails()
        assert "writing to bus" in job.site.run("sync", "push", status=1).stderr

    tansu.start()
    job.site.run("sync", "push")
    job.sync()
    job.assert_copied()
