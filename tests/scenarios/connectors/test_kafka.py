"""Topics, on librdkafka's mock cluster and on the tests' own broker."""
import datetime
import json
import os
import signal
import subprocess
import time

import pytest

from tests.harness.broker import DESCRIBE_CONFIGS, FETCH, LIST_OFFSETS, Broker
from tests.harness.kafka import METADATA, PRODUCE, Guard, Kafka

COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": "0"}


@pytest.fixture
def broker(job):
    with Broker() as broker:
        read_from(job, broker.url)
        yield broker


def read_from(job, url, **connection):
    job.connections["bus"] = {"type": "kafka", "url": url, **connection}
    job.settings.update(source="bus", topic="events")


def numbers(job):
    return job.target.column("SELECT n FROM copy ORDER BY n")


def offsets(job):
    return {name: value for name, value in job.checkpoint().items() if name.startswith("p")}


def rows(job):
    return dict(job.target.run("SELECT id, n FROM copy"))


def send_rows(topic, *keys, n=1, **options):
    for key in keys:
        topic.send(n and {"id": key, "n": n}, key=key, **options)


def test_each_message_lands_once_and_a_quiet_partition_keeps_its_offset(job, kafka):
    read_from(job, kafka.url)
    kafka.send(*[{"n": 0}] * 10)
    kafka.send(*[{"n": 1}] * 70, partition=1)
    assert len(job.results(job.sync(batch_rows=20)["run"])) == 5
    kafka.send(*[{"n": 0}] * 5)
    assert [job.counts(), job.counts(), job.counts("--full")] == \
        [{"read": 5, "written": 5}, {}, {"read": 85, "unchanged": 85}]
    assert offsets(job) == {"p0": 15, "p1": 70}


@pytest.mark.parametrize("step", ["read.done", "publish.applied", "publish.done"])
def test_a_kill_before_or_after_the_commit_loses_and_doubles_nothing(job, kafka, step):
    read_from(job, kafka.url)
    kafka.send({"n": -1})
    job.sync(retries=2)
    kafka.send(*({"n": n} for n in range(30)))
    job.site.arm(step)
    run = job.start()
    os.kill(job.site.await_hit(step), signal.SIGKILL)
    assert job.site.await_run(run)["state"] == "succeeded"
    assert job.counts() == {} and numbers(job) == list(range(-1, 30))


def test_a_batch_ends_though_its_last_offset_is_a_transactions_marker(job, kafka):
    read_from(job, kafka.url)
    kafka.send({"n": 0}, {"n": 1}, {"n": 2})
    kafka.send_marker()
    assert job.counts() == {"read": 3, "written": 3} and job.checkpoint()["p0"] == 4


def test_an_offset_that_is_gone_fails_until_it_is_passed_over(job, kafka):
    read_from(job, kafka.url)
    kafka.send({"n": 0}, {"n": 1})
    job.sync()
    with Kafka(events=2) as remade:
        read_from(job, remade.url)
        remade.send({"n": 9})
        assert "partition 0 ends at offset 1, before the checkpoint's 2" in job.fails()
    read_from(job, kafka.url)
    for n in range(2, 9):
        kafka.send({"n": n, "filler": "x" * 900000})
    assert "partition 0 no longer has the offsets 2 to 3" in job.fails()
    job.site.run("checkpoint", "set", job.name, '{"p0": 4, "p1": 0}')
    job.sync()
    assert numbers(job) == [0, 1, 4, 5, 6, 7, 8]


def test_a_new_partition_is_read_from_its_start(job, broker):
    topic = broker.create()
    topic.send({"n": 0})
    job.sync()
    topic.add_partition()
    topic.send({"n": 1}, partition=1)
    job.sync()
    assert numbers(job) == [0, 1] and offsets(job) == {"p0": 1, "p1": 1}


@pytest.mark.parametrize("has_id, evidence", [(True, "its id has changed"), (False, "it has another message")])
def test_a_topic_made_anew_is_noticed_though_it_has_grown_past_the_checkpoint(job, broker, has_id, evidence):
    topic = broker.create(has_id=has_id)
    topic.send({"n": 0})
    job.sync()

    # A checkpoint with offsets alone is trusted, and the run that follows it notes which topic it has read.
    job.site.run("checkpoint", "set", job.name, '{"p0": 1}')
    topic.send({"n": 1})
    assert job.counts() == {"read": 1, "written": 1} and job.counts() == {}

    remade = broker.create(has_id=has_id)
    for n in 2, 3, 4:
        remade.send({"n": n})
    assert f"the topic events was made anew, or is another cluster's: {evidence}" in job.fails()
    job.site.run("checkpoint", "set", job.name, '{"p0": 0}')
    job.sync()
    assert job.counts() == {} and numbers(job) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("into", [{}, {"mode": "patch"}])
def test_the_newest_message_of_a_key_wins_whichever_partition_has_it(job, broker, into):
    now = time.time_ns() // 10 ** 6
    topic = broker.create(partitions=2)
    send_rows(topic, 1, 2, 3, partition=1, time_ms=now - 5000)
    send_rows(topic, 1, 2, n=2, time_ms=now - 3000)
    send_rows(topic, 2, n=3, time_ms=now - 9000)  # a slow clock does not undo the order of a partition
    send_rows(topic, 3, n=None, time_ms=now - 3000)
    send_rows(topic, 4, n=2, time_ms=now - 3000)
    job.sync(key="id", into=into)
    assert rows(job) == {1: 2, 2: 3, 4: 2}

    # Older messages that come a run later neither replace a row, nor remove it, nor bring it back.
    topic.add_partition()
    send_rows(topic, 1, 3, n=4, partition=2, time_ms=now - 4000)
    send_rows(topic, 2, n=None, partition=2, time_ms=now - 4000)
    send_rows(topic, 4, n=5, partition=2, time_ms=now - 2000)
    assert job.counts() == {"read": 4, "written": 1, "superseded": 3}
    assert rows(job) == {1: 2, 2: 3, 4: 5}
    job.sync("--full")
    assert rows(job) == {1: 2, 2: 3, 4: 5}

    # A clock that is a day ahead holds no row against what is sent after it has landed.
    send_rows(topic, 1, n=6, time_ms=now + 86400000)
    job.sync()
    send_rows(topic, 1, n=7, partition=2)
    job.sync()
    assert rows(job)[1] == 7


def test_tables_with_and_without_a_key_are_loaded_from_one_read(job, broker):
    topic = broker.create(partitions=2)
    send_rows(topic, 1, partition=1, time_ms=1000)
    send_rows(topic, 1, n=2, time_ms=2000)
    job.sync(key="id", into=[{"table": "copy"}, {"table": "log", "mode": "append"}])
    assert rows(job) == {1: 2} and job.target.contents("log") == ["(1,1)", "(1,2)"]


@pytest.mark.parametrize("config", [COMPACTED, {"cleanup.policy": "delete"}])
def test_a_tombstone_reaches_each_table_that_has_its_key_and_no_other(job, broker, config):
    topic, other = broker.create(config=config), broker.create("other", config=config)
    send_rows(topic, 1, 2, 3)
    send_rows(other, 4)
    routes = {"log": {"mode": "append"}, "unkeyed": {"projection": {"twice": "2 * id"}},
              "copy": {}, "projected": {"projection": {"id": "id", "m": "n + 1"}}, "matched": {"match": {"n": 1}},
              "flagged": {"deleted": {"n": 0}}, "others": {"match": {"topic": "other"}}}
    job.sync(topic=None, topics=["events", "other"], key="id", add={"topic": "topic"},
             into=[{"table": name, **route} for name, route in routes.items()])

    def ids():
        return {name: job.target.column(f"SELECT {'twice / 2' if name == 'unkeyed' else 'id'} FROM {name} ORDER BY 1")
                for name in routes}

    send_rows(topic, 2, n=None)
    job.sync()
    expected = {**dict.fromkeys(routes, [1, 3, 4]), "log": [1, 2, 3, 4], "unkeyed": [1, 2, 3, 4], "others": [4]}
    assert ids() == expected
    topic.compact()
    job.sync("--full")
    assert ids() == expected


def test_a_key_that_only_a_transform_makes_is_ordered_between_partitions(job, broker):
    now = time.time_ns() // 10 ** 6
    topic = broker.create(partitions=2)
    send_rows(topic, 1, 2, partition=1, time_ms=now - 5000)
    send_rows(topic, 1, n=2, time_ms=now - 3000)
    job.sync(into={"projection": {"id": "id + 10", "n": "n"}, "key": ["id"]})
    assert job.target.contents("copy") == ["(11,2)", "(12,1)"]

    send_rows(topic, 1, 2, n=3, partition=1, time_ms=now - 4000)
    assert job.counts() == {"read": 2, "written": 1, "superseded": 1}
    assert rows(job) == {11: 2, 12: 3}

    send_rows(topic, 1, n=None)
    assert "is a tombstone, and into.key does not tell which row it removes. Set key" in job.fails()
    job.sync("--reload", job.name, key="id")
    assert rows(job) == {12: 3}


def test_a_row_goes_though_its_tombstone_was_compacted_away(job, broker):
    topic = broker.create(config=COMPACTED)
    send_rows(topic, *range(1, 7))
    job.sync(key="id")

    def lose_tombstone(key):
        send_rows(topic, key, n=None)
        topic.compact()

    lose_tombstone(1)
    job.sync()
    assert sorted(rows(job)) == [2, 3, 4, 5, 6]
    lose_tombstone(2)
    job.sync("--full")
    assert sorted(rows(job)) == [3, 4, 5, 6]

    # A hole that is younger than any lost tombstone can be costs no complete read.
    topic.config["delete.retention.ms"] = "86400000"
    send_rows(topic, 3, 3, n=2)
    topic.compact()
    assert job.counts() == {"read": 1, "written": 1}

    # Release 0.1.0 noted no time in its checkpoints.
    job.site.run("checkpoint", "set", job.name, json.dumps(offsets(job)))
    lose_tombstone(4)
    job.sync()
    assert rows(job) == {3: 2, 5: 1, 6: 1}


@pytest.mark.parametrize("config", [{"cleanup.policy": "delete"}, None])
def test_rows_that_have_aged_out_stay(job, broker, config):
    topic = broker.create(config=config)
    send_rows(topic, 1, 2, 3)
    job.sync(key="id")
    topic.expire(before=1)
    job.sync("--full")
    assert rows(job) == {1: 1, 2: 1, 3: 1}


def test_rows_stay_that_compaction_by_another_key_has_removed(job, broker):
    topic = broker.create(config=COMPACTED)
    topic.send({"id": 1, "n": 1}, key="customer")
    job.sync(key="id")
    topic.send({"id": 2, "n": 1}, key="customer")
    topic.compact()
    job.sync("--full")
    assert rows(job) == {1: 1, 2: 1}


def test_a_run_asks_where_a_lost_tombstone_cannot_be_told_from_an_expired_key(job, broker):
    topic = broker.create(config={**COMPACTED, "cleanup.policy": "compact,delete"})
    send_rows(topic, 1, 2, 3, 4, 5)
    job.sync(key="id")
    send_rows(topic, 2, n=None)
    topic.compact()
    topic.expire(before=1)
    assert "a deleted key cannot be told from an old one. Set into.missing" in job.fails()
    job.sync(into={"missing": "delete"})
    assert rows(job) == {3: 1, 4: 1, 5: 1}


def test_patterns_choose_topics_and_a_new_one_is_read_from_its_start(job, broker):
    for n, name in enumerate(["orders.eu", "orders.us", "orders.test", "refunds", "other"]):
        broker.create(name).send({"n": n})
    assert "no topic matches sales.*" in job.fails(topic=None, topics=["sales.*"])
    job.sync(topics=["orders.*", "!*.test", "refunds"], add={"topic": "topic"})
    assert job.target.contents("copy") == ["(0,orders.eu)", "(1,orders.us)", "(3,refunds)"]

    asia = broker.create("orders.asia", partitions=2)
    asia.send({"n": 5}, partition=1)
    asia.send([6], partition=1)
    assert job.counts(max_rejected=1) == {"read": 2, "written": 1, "rejected": 1}
    assert job.target.column("SELECT place FROM tidemark_load.dead_letter") == \
        ["topic orders.asia, partition 1, offset 1"]
    assert job.checkpoint()["orders.asia/p1"] == 2

    broker.create("orders.eu").send({"n": 7})
    assert "leave out the checkpoint's members that begin with orders.eu/" in job.fails()


def test_every_request_of_a_read_has_a_deadline(job, broker):
    send_rows(broker.create(), 1)
    read_from(job, broker.url, request_timeout="300ms")
    for request in METADATA, LIST_OFFSETS, DESCRIBE_CONFIGS, FETCH:
        broker.ignored = {request}
        assert "Local: " in job.fails(key="id")

    broker.ignored = set()
    read_from(job, broker.url)
    assert job.counts() == {"read": 1, "written": 1}


def write_to(job, url, **connection):
    job.connections["bus"] = {"type": "kafka", "url": url, **connection}
    job.settings.update(table="t", target="bus", into={"table": None, "topic": "events"})


def test_a_write_has_a_deadline(job, broker):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    broker.create()
    broker.ignored = {PRODUCE}
    job.settings.update(source="db", topic=None)
    write_to(job, broker.url, request_timeout="300ms")
    assert "imed out" in job.fails()


def test_a_message_over_the_default_size_is_written_on_request(job, kafka):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, repeat('x', 1500000))")
    write_to(job, kafka.url)
    assert "Message size too large" in job.fails()
    write_to(job, kafka.url, max_message_bytes=2000000)
    job.sync("--full")
    assert [len(json.loads(message.value())["s"]) for message in kafka.read()] == [1500000]


def test_scram_logs_in_where_the_nonce_must_be_exact(job, broker):
    broker.create().send({"n": 1})
    broker.login = "app", "right-CANARY"
    for mechanism in "SCRAM-SHA-256", "SCRAM-SHA-512":
        sasl = {"mechanism": mechanism, "user": "app", "password": "right-CANARY"}
        read_from(job, broker.url, security="plaintext", sasl=sasl)
        assert job.counts("--full")["read"] == 1

    read_from(job, broker.url, security="plaintext", sasl={**sasl, "password": "wrong-CANARY"}, request_timeout="2s")
    assert "bad login" in (error := job.fails()) and "CANARY" not in error


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_tombstones_and_values_apply_in_their_order(job, kafka, batch_rows):
    read_from(job, kafka.url)
    kafka.send({"id": 3, "n": 1}, key="3")
    job.sync(key="id", batch_rows=batch_rows)
    for key, n in (1, 1), (1, None), (1, 2), (2, 1), (2, None), (3, None):
        kafka.send(n and {"id": key, "n": n}, key=str(key))
    job.sync()
    assert job.target.run("TABLE copy") == [(1, 2)]
    assert "@tombstone" not in job.site.run("preview", job.name).stdout
    job.site.run("verify", job.name)


def test_the_parts_of_a_message_are_added_on_request_and_a_bad_one_is_kept(job, kafka):
    read_from(job, kafka.url)
    kafka.send(b'{"n": 18446744073709551617}', key="k", headers={"trace": "t1"}, timestamp=1706688000123)
    kafka.send(b"\xffnot json")
    parts = {name: name for name in ("key", "headers", "time", "partition", "offset")}
    assert "partition 0, offset 1" in job.fails(add=parts)
    assert job.counts(max_rejected=1) == {"read": 2, "written": 1, "rejected": 1}
    assert job.target.run('SELECT n, key, headers, time, partition, "offset" FROM copy') == \
        [(2 ** 64 + 1, "k", {"trace": "t1"}, datetime.datetime(2024, 1, 31, 8, 0, 0, 123000, datetime.UTC), 0, 0)]


def make_certificate(folder):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost",
                    "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)


def test_tls_and_sasl(job, kafka, tmp_path):
    make_certificate(tmp_path)
    kafka.send({"n": 1})
    tls = {"ca": (tmp_path / "cert").read_text()}
    with Guard(kafka, tmp_path / "cert", tmp_path / "key", b"\0app\0right-CANARY") as guard:
        read_from(job, guard.url, tls=tls, sasl={"user": "app", "password": "right-CANARY"})
        assert job.counts() == {"read": 1, "written": 1}
        read_from(job, guard.url, request_timeout="3s", sasl={"user": "app", "password": "right-CANARY"})
        assert "certificate verify failed" in job.fails()
        read_from(job, guard.url, request_timeout="3s", tls=tls, sasl={"user": "app", "password": "wrong-CANARY"})
        assert "bad login" in (error := job.fails()) and "CANARY" not in error


def test_the_issuers_that_openssl_is_told_of_are_trusted(own_job, kafka, tmp_path):
    make_certificate(tmp_path)
    kafka.send({"n": 1})
    own_job.site.env["SSL_CERT_FILE"] = str(tmp_path / "cert")
    with Guard(kafka, tmp_path / "cert", tmp_path / "key", b"\0app\0right") as guard:
        read_from(own_job, guard.url, sasl={"user": "app", "password": "right"})
        assert own_job.counts() == {"read": 1, "written": 1}


def test_a_tombstones_key_may_be_a_json_string(job, kafka):
    read_from(job, kafka.url)
    kafka.send({"id": "a"}, key='"a"')
    kafka.send({"id": "b"}, key='"b"')
    job.sync(key="id")
    kafka.send(None, key='"a"')
    job.sync()
    assert job.target.contents("copy") == ["(b)"]


def test_a_message_that_does_not_fit_is_named_by_partition_and_offset(job, kafka):
    read_from(job, kafka.url)
    kafka.send({"id": "x"}, {"id": 1})
    kafka.send({"id": 2}, {"id": 3}, partition=1)
    kafka.send(None, key="y", partition=1)
    refusal = job.fails(key="id", columns={"id": "int"})

    # The partitions are read at once, so either bad message may be the first that is staged.
    assert "partition 0, offset 0 (id = x): " in refusal or "partition 1, offset 2 (id = y): " in refusal
    assert job.counts(max_rejected=2) == {"read": 5, "written": 3, "rejected": 2}
    assert job.target.column("SELECT place FROM tidemark_load.dead_letter ORDER BY 1") == \
        ["partition 0, offset 0", "partition 1, offset 2"]


def test_check_counts_a_connections_brokers_and_a_collections_partitions(job, kafka):
    read_from(job, kafka.url)
    job.write()
    assert job.site.json("check", "bus")[0]["detail"] == "a Kafka cluster of 1 brokers"
    assert job.site.json("check", job.name)[0]["detail"] == "a Kafka topic of 2 partitions"
