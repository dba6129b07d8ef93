"""How Kafka's messages are decoded: Avro, a schema registry, text and bytes, and Debezium's change events."""
import base64
import datetime
import decimal
import json
import struct

import pytest

from tests.harness.api import reply
from tests.harness.broker import Broker
from tests.harness.kafka import Kafka
from tests.harness.schema_registry import SchemaRegistry, framed

UNAVAILABLE = "__debezium_unavailable_value"
UUID = "3f2504e0-4f89-11d3-9a0c-0305e82c3301"


@pytest.fixture
def registry(job, kafka):
    job.connections["bus"] = {"type": "kafka", "url": kafka.url, "schema_registry": {"url": job.api.url}}
    job.settings.update(source="bus", topic="events")
    return SchemaRegistry(job.api)


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": type} for field, type in fields.items()]}


def logical(type, name, **members):
    return {"type": type, "logicalType": name, **members}


def rows(job, columns):
    return job.target.run(f"SELECT {columns} FROM copy ORDER BY 1")


def assert_holds(job, condition, **expected):
    """Each column of the row must have the type and the value of its SQL."""
    differences = {}
    for column, sql in expected.items():
        got, wanted = job.target.run(f"SELECT pg_typeof({column}) || ' ' || coalesce({column}::text, 'NULL'), "
                                     f"pg_typeof({sql}) || ' ' || coalesce(({sql})::text, 'NULL') "
                                     f"FROM copy WHERE {condition}")[0]
        if got != wanted:
            differences[column] = got, wanted
    assert not differences


MOMENT = datetime.datetime(1969, 12, 31, 23, 59, 59, 250000, datetime.timezone.utc)
AVRO_VALUES = {
    "yes": ("boolean", True, "true"),
    "big": ("long", -2**63, "'-9223372036854775808'::bigint"),
    "single": ("float", 0.1, "'0.1'::real"),
    "tiny": ("double", 5e-324, "'5e-324'::float8"),
    "zero": ("double", -0.0, "'-0'::float8"),
    "nan": ("double", float("nan"), "'NaN'::float8"),
    "endless": ("float", float("-inf"), "'-Infinity'::real"),
    "blob": ("bytes", b"\0\xff\\", r"'\x00ff5c'::bytea"),
    "pair": ({"type": "fixed", "name": "Pair", "size": 2}, b"ab", "'ab'::bytea"),
    "words": ("string", 'a\t"é"\\\n', r"""E'a\t"é"\\\n'::text"""),
    "dated": ("string", "2024-01-31", "'2024-01-31'::text"),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["CLUBS", "HEARTS"]}, "HEARTS", "'HEARTS'::text"),
    "price": (logical("bytes", "decimal", precision=9, scale=3), decimal.Decimal("-0.050"), "-0.050"),
    "wide": (logical("fixed", "decimal", precision=38, scale=2, size=16) | {"name": "Wide"},
             decimal.Decimal("-123456789012345678901234567890123456.70"), "-123456789012345678901234567890123456.70"),
    "born": (logical("int", "date"), datetime.date(1, 1, 1), "date '0001-01-01'"),
    "clock": (logical("long", "time-micros"), datetime.time(23, 59, 59, 1), "time '23:59:59.000001'"),
    "sent": (logical("long", "timestamp-millis"), MOMENT, "timestamptz '1969-12-31 23:59:59.25Z'"),
    "token": (logical("string", "uuid"), UUID, f"uuid '{UUID}'"),
    "absent": (["null", logical("int", "date")], None, "NULL::date"),
    "either": (["null", "long", "string"], "7", """jsonb '{"string": "7"}'"""),
    "sizes": ({"type": "map", "values": {"type": "array", "items": "double"}}, {"a": [0.1, float("inf")]},
              """jsonb '{"a": [0.1, "Infinity"]}'"""),
    "chain": (record("Link", n="long", next=["null", "Link"]), {"n": 2**53 + 1, "next": {"n": 2, "next": None}},
              """jsonb '{"n": 9007199254740993, "next": {"n": 2, "next": null}}'"""),
}
RAW_AVRO_VALUES = {
    "ancient": (logical("long", "timestamp-micros"), -62135596800000001,
                "timestamptz '0001-12-31 23:59:59.999999Z BC'"),
    "far": (logical("int", "date"), 2145042905, "date '5874897-12-31'"),
    "wall": (logical("long", "local-timestamp-micros"), 1500, "timestamp '1970-01-01 00:00:00.0015'"),
    "nanos": (logical("long", "timestamp-nanos"), 1, "'1970-01-01T00:00:00.000000001Z'::text"),
    "span": (logical("fixed", "duration", size=12) | {"name": "Span"}, struct.pack("<3I", 14, 3, 1500),
             "interval '14 months 3 days 1.5 seconds'"),
    "novel": (logical("int", "not-yet-invented"), 5, "5::bigint"),
}


@pytest.mark.parametrize("key", [None, ["id"]])
def test_avro_values_arrive_exactly_and_in_their_types(job, kafka, registry, key):
    for number, table in enumerate([AVRO_VALUES, RAW_AVRO_VALUES]):
        schema = record("Row", id="int", **{name: entry[0] for name, entry in table.items()})
        write = registry.avro_writer(schema, is_raw=table is RAW_AVRO_VALUES)
        kafka.send(write({"id": number, **{name: entry[1] for name, entry in table.items()}}))
        job.sync(format="avro", key=key)
        assert_holds(job, f"id = {number}", **{name: entry[2] for name, entry in table.items()})


def test_avro_follows_changing_schemas_references_and_keys(job, kafka, registry):
    place, home = record("geo.Place", city="string"), record("geo.Home", at="Place")
    old = registry.avro_writer(record("Row", id="long", score="int"))
    new = registry.avro_writer(record("Row", home="geo.Home", score="double", id="long"), references=[place, home])
    key = registry.avro_writer(record("Key", id="long"))
    kafka.send(*(old({"id": n, "score": 2**31 - n}) for n in range(1, 4)))
    job.sync(key=["id"])

    job.api.requests.clear()
    kafka.send(*[new({"id": 2, "score": 0.1, "home": {"at": {"city": "Oslo"}}})] * 3)
    kafka.send(None, key=key({"id": 3}))
    job.sync()
    assert rows(job, "id, score::text, home") == [(1, "2147483647", None), (2, "0.1", {"at": {"city": "Oslo"}})]
    paths = [request.path for request in job.api.requests]
    assert len(paths) == len(set(paths)) == 4


def test_a_registrys_failure_is_the_runs_and_a_bad_message_is_a_dead_letter(job, kafka, registry):
    write = registry.avro_writer(record("Row", n="int", text="string"))
    kafka.send(write({"n": 1, "text": "a"}), framed(registry.add({"type": "object"}, schemaType="JSON"), b'{"n": 2}'))
    settings = job.connections["bus"].pop("schema_registry")
    assert "offset 0 begins with a zero byte and the id 1, as a message for a schema registry does" in job.fails()

    job.connections["bus"]["schema_registry"] = {"url": settings["url"] + "/wrong"}
    assert "asking the schema registry of bus for schema 1" in job.fails(max_rejected=9)

    job.connections["bus"]["schema_registry"] = {**settings, "auth": {"basic": {"user": "k3y", "password": "s3cret"}}}
    outages = [reply({}, status=503)]
    job.api.serve(lambda request: outages.pop() if outages else registry.answer(request))
    kafka.send(framed(99, b"\2"), framed(registry.add("syntax", schemaType="PROTOBUF"), b"\0"),
               write({"n": 3, "text": "abc"})[:-1], write({"n": 4, "text": "\0"}))
    assert job.counts(retries=1) == {"read": 6, "written": 2, "rejected": 4}
    assert job.api.requests[-1].headers["Authorization"] == "Basic " + base64.b64encode(b"k3y:s3cret").decode()
    reasons = job.target.column("SELECT reason FROM tidemark_load.dead_letter ORDER BY place")
    for reason, words in zip(reasons, ["schema 99, which cannot be used: the registry does not have it",
                                       "its type is PROTOBUF", "it ends too early", "NUL character"], strict=True):
        assert words in reason


@pytest.mark.parametrize("format, type", [("text", "text"), ("bytes", "bytea")])
def test_keys_and_values_as_text_or_bytes(job, kafka, registry, format, type):
    kafka.send(b"{not json", key=b"7")
    kafka.send(b"", key=b'"8"')
    kafka.send(b"gone", None, key=b"9")
    job.sync(format=format, key_format=format, add={"id": "key"}, key=["id"])
    assert job.target.value("SELECT count(*) FROM copy") == 2
    assert_holds(job, "id = '7'", id=f"'7'::{type}", value=f"'{{not json'::{type}")
    assert_holds(job, """id = '"8"'""", value=f"''::{type}")


# For each column: its type in Connect, the name of that, its value as Connect has it, and SQL for what it stands for.
DEBEZIUM_VALUES = {
    "price": ("bytes", "org.apache.kafka.connect.data.Decimal", b"\xcf\xc7", "-123.45"),
    "ratio": ("struct", "io.debezium.data.VariableScaleDecimal", {"scale": 4, "value": b"\x0a"}, "0.0010"),
    "born": ("int32", "io.debezium.time.Date", -1, "date '1969-12-31'"),
    "ends": ("int32", "io.debezium.time.Date", -2147472692, "date 'infinity'"),
    "began": ("int32", "io.debezium.time.Date", -625821272, "date '-infinity'"),
    "since": ("int64", "io.debezium.time.Timestamp", -9223372036832400, "timestamp '-infinity'"),
    "clock": ("int64", "io.debezium.time.MicroTime", 86400000000, "time '24:00'"),
    "lap": ("int64", "io.debezium.time.MicroTime", -3020399000000, "interval '-838:59:59'"),
    "seen": ("int64", "io.debezium.time.MicroTimestamp", 1529507596945104, "timestamp '2018-06-20 15:13:16.945104'"),
    "until": ("int64", "io.debezium.time.Timestamp", 9223372036825200000, "timestamp 'infinity'"),
    "sent": ("string", "io.debezium.time.ZonedTimestamp", "2018-06-20T13:13:16.9Z",
             "timestamptz '2018-06-20 13:13:16.9Z'"),
    "opens": ("string", "io.debezium.time.ZonedTime", "07:15:00Z", "timetz '07:15Z'"),
    "term": ("string", "io.debezium.time.Interval", "P1Y2M-3DT4H5M6.78S",
             "interval '14 months -3 days +04:05:06.78'"),
    "token": ("string", "io.debezium.data.Uuid", UUID, f"uuid '{UUID}'"),
    "doc": ("string", "io.debezium.data.Json", '{"a": 1.10}', """jsonb '{"a": 1.10}'"""),
    "nothing": ("string", "io.debezium.data.Json", "null", "jsonb 'null'"),
    "photo": ("bytes", None, b"\0\1", r"'\x0001'::bytea"),
    "score": ("double", None, 0.1, "0.1::float8"),
}
ROW = {"id": 1, **{name: entry[2] for name, entry in DEBEZIUM_VALUES.items()}}


def to_json(value):
    return json.dumps(value, separators=(",", ":"), default=lambda raw: base64.b64encode(raw).decode()).encode()


def connect_schema(name, type, logical_name, *_):
    members = [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}] if type == "struct" else None
    return {"field": name, "type": type, "name": logical_name, "parameters": {"scale": "2"}, "fields": members}


def json_writers(registry):
    key = [{"field": "id", "type": "int32"}]
    row = {"type": "struct", "fields": key + [connect_schema(name, *entry) for name, entry in DEBEZIUM_VALUES.items()]}
    event = [{"field": "before", **row}, {"field": "after", **row}, {"field": "op", "type": "string"}]
    return [lambda payload, fields=fields: to_json({"schema": {"type": "struct", "fields": fields}, "payload": payload})
            for fields in (key, event)]


def json_schema_writers(registry):
    def column(type, logical_name, *_):
        members = {"scale": {"connect.type": "int32"}, "value": {"type": "string", "connect.type": "bytes"}}
        typed = {"type": "object", "properties": members} if type == "struct" else {"connect.type": type}
        return {"oneOf": [{"type": "null"}, {**typed, "title": logical_name, "connect.parameters": {"scale": "2"}}]}

    row = {"type": "object", "properties": {name: column(*entry) for name, entry in DEBEZIUM_VALUES.items()}}
    event = {"type": "object", "properties": {"before": row, "after": row, "op": {"type": "string"}}}
    return [lambda payload, id=registry.add(schema, schemaType="JSON"): framed(id, to_json(payload))
            for schema in ({"type": "object"}, event)]


def avro_writers(registry):
    def column(type, logical_name, *_):
        plain = record("Ratio", scale="int", value="bytes") if type == "struct" else \
            {"type": {"int32": "int", "int64": "long"}.get(type, type)}
        return ["null", {**plain, "connect.name": logical_name, "connect.parameters": {"scale": "2"}}]

    row = record("Value", id="int", **{name: column(*entry) for name, entry in DEBEZIUM_VALUES.items()})
    event = record("Envelope", before=["null", row], after=["null", "Value"], source=record("Source", lsn="long"),
                   op="string")
    return registry.avro_writer(record("Key", id="int")), registry.avro_writer(event)


def change(op, before=None, after=None, **source):
    return {"before": before, "after": after, "source": {"lsn": 0, **source}, "op": op}


@pytest.mark.parametrize("writers", [json_writers, json_schema_writers, avro_writers])
def test_debezium_events_keep_their_types_and_no_placeholder_overwrites_a_value(job, kafka, registry, writers):
    key, event = writers(registry)
    expected = {name: entry[3] for name, entry in DEBEZIUM_VALUES.items()}
    for id in 1, 2, 3:
        kafka.send(event(change("r", after={**ROW, "id": id})), key=key({"id": id}))
    kafka.send(event(change("u", after={**ROW, "doc": UNAVAILABLE})), key=key({"id": 1}))
    job.sync(envelope="debezium")
    assert_holds(job, "id = 1", **expected)

    toasted = {**ROW, "doc": UNAVAILABLE, "nothing": UNAVAILABLE, "photo": UNAVAILABLE.encode(), "score": 2.5}
    kafka.send(event(change("u", after=toasted)), key=key({"id": 1}))
    for old, new in (2, 5), (5, 4):
        kafka.send(event(change("d", before={"id": old}, lsn=old)), None, key=key({"id": old}), partition=old % 2,
                   headers={"__debezium.newkey": to_json({"id": new})})
        kafka.send(event(change("c", after={**toasted, "id": new}, lsn=old)), key=key({"id": new}), partition=new % 2,
                   headers={"__debezium.oldkey": to_json({"id": old})})
    kafka.send(event(change("c", after={**ROW, "id": 2, "doc": "[]"})), key=key({"id": 2}))
    kafka.send(None, key=key({"id": 3}))
    job.sync()
    assert rows(job, "id") == [(1,), (2,), (4,)]
    for id in 1, 4:
        assert_holds(job, f"id = {id}", **{**expected, "score": "2.5::float8"})
    assert job.target.value("SELECT count(*) FROM pg_attribute WHERE attrelid = 'copy'::regclass AND attnum > 0") == \
        len(ROW)


def test_debezium_events_with_no_schema_and_a_truncate(job):
    def send(op, id=None, **fields):
        row = id and {"id": id, **fields}
        kafka.send(change(op, before=row) if op == "d" else change(op, after=row), key=id and to_json({"id": id}))

    with Kafka(events=1) as kafka:
        job.connections["bus"] = {"type": "kafka", "url": kafka.url}
        job.write(source="bus", topic="events", into={"table": "events_log"})
        for id in 1, 2, 3:
            send("c", id, bio=f"first {id}", tags=[id])
        assert "set envelope: debezium" in job.site.run("sync", job.name).stderr
        job.write(envelope="debezium", key=["id"], into={"table": "copy"})
        assert "Debezium's events have no schema" in job.site.run("sync", job.name, "--reload", job.name).stderr

        send("u", 1, bio="second", tags=list(UNAVAILABLE.encode()))
        send("u", 1, bio=UNAVAILABLE, tags=list(UNAVAILABLE.encode()))
        send("d", 2)
        kafka.send(change("u", before={"id": 3}, after={"id": 5, "bio": UNAVAILABLE, "tags": None}))
        job.sync()
        assert rows(job, "id, bio, tags") == [(1, "second", [1]), (5, "first 3", None)]

        send("c", 6, bio="brief")
        send("t")
        send("c", 5, bio="anew")
        job.sync()
        assert rows(job, "id, bio") == [(5, "anew")]

        send("u", 1, bio=UNAVAILABLE)
        assert 'no value for the field "bio" of the row with the key 1, and neither' in job.fails()
        send("r", 1, bio="snapshot")
        job.sync()
        assert rows(job, "id, bio") == [(1, "snapshot"), (5, "anew")]

        send("t")
        job.sync("--allow-shrink")
        assert rows(job, "id") == []


@pytest.mark.parametrize("into", [{}, {"missing": "keep"}])
def test_an_unchanged_value_is_not_taken_from_a_table_that_has_missed_an_update(job, into):
    def send(op, **fields):
        topic.send(change(op, after={"id": 1, **fields}), key='{"id": 1}')

    with Broker() as broker:
        topic = broker.create(config={"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"})
        job.connections["bus"] = {"type": "kafka", "url": broker.url}
        send("c", bio="first", n=1)
        job.sync(source="bus", topic="events", envelope="debezium", into=into)

        # A hole that is too young for compaction is a transaction's.
        topic.partitions[0].high += 1
        send("u", bio=UNAVAILABLE, n=2)
        job.sync()
        assert rows(job, "bio, n") == [("first", 2)]

        del topic.config["min.compaction.lag.ms"]
        send("u", bio="second", n=3)
        send("u", bio=UNAVAILABLE, n=4)
        topic.compact()
        assert "compaction may have removed an update that no run has read" in job.fails()
        assert "compaction may have removed an update that no run has read" in job.fails("--full", notices=1)
        send("r", bio="second", n=4)
        job.sync()
        assert rows(job, "bio, n") == [("second", 4)]


@pytest.mark.parametrize("into", [{"match": {"state": "open"}}, {"condition": "state = 'open'"}])
def test_a_filter_lets_neither_a_gap_nor_an_old_value_through(job, kafka, registry, into):
    def send(op, state, bio):
        kafka.send(change(op, after={"id": 1, "state": state, "bio": bio}), key=b'{"id": 1}')

    send("c", "open", "first")
    job.sync(envelope="debezium", into=into)
    send("u", "open", UNAVAILABLE)
    send("u", "closed", "second")
    job.sync()
    assert rows(job, "bio") == [("first",)]

    send("u", "open", UNAVAILABLE)
    assert "a match or a condition may have left out an update" in job.fails()


def test_the_topics_of_several_tables_go_to_a_table_each(job):
    def send(topic, op, **fields):
        row = {"id": 1, **fields}
        kafka.send(change(op, before=row) if op == "d" else change(op, after=row), key=b'{"id": 1}', topic=topic)

    with Kafka(users=1, notes=1) as kafka:
        job.connections["bus"] = {"type": "kafka", "url": kafka.url}
        job.settings.update(source="bus", topics=["users", "notes"], envelope="debezium", add={"topic": "topic"},
                            into=[{"table": name, "match": {"topic": name}} for name in ("users", "notes")])
        assert "is needed with topics" in job.fails(status=2)
        assert "must have the topic in it" in job.fails(key=["id"], status=2)

        send("users", "c", text="user", n=1)
        send("notes", "c", text="note", n=1)
        job.sync(key=["topic", "id"])
        send("users", "u", text=UNAVAILABLE, n=2)
        send("notes", "d")
        job.sync("--allow-shrink")
        assert job.target.run("SELECT text, n FROM users") == [("user", 2)] and job.target.contents("notes") == []


def test_a_value_that_only_an_earlier_run_has_seen_is_found_by_a_complete_read(job, kafka, registry):
    kafka.send(change("c", after={"id": 1, "bio": "long"}), key=b'{"id": 1}')
    kafka.send(change("c", after={"id": 3, "bio": "other"}), key=b'{"id": 3}')
    kafka.send(change("d", before={"id": 1}, lsn=7), key=b'{"id": 1}', headers={"__debezium.newkey": '{"id":2}'})
    job.sync(envelope="debezium")

    kafka.send(change("c", after={"id": 2, "bio": UNAVAILABLE}, lsn=7), key=b'{"id": 2}', partition=1,
               headers={"__debezium.oldkey": '{"id":1}'})
    assert "If the topic still has the row's earlier events, run with --full" in job.fails()
    job.sync("--full")
    assert rows(job, "id, bio") == [(2, "long"), (3, "other")]


def test_a_null_that_may_hide_an_unchanged_array_fails_the_run(job, kafka, registry):
    def send(op, id, values):
        row = {"type": "struct", "fields": [{"field": "values", "type": "array"}]}
        payload = change(op, after={"id": id, "values": values}, connector="postgresql")
        kafka.send({"schema": {"type": "struct", "fields": [{"field": "after", **row}]}, "payload": payload},
                   key=to_json({"id": id}))

    for id, values in enumerate([[0.5] * 900, [0.5], ["a"] * 900, None]):
        send("c", id, values)
    job.sync(envelope="debezium")
    for id in range(4):
        send("u", id, None)
    assert 'the field "values" of the row with the key 0, which had a large array' in job.fails()

    send("r", 0, [1.5])
    job.sync()
    assert rows(job, 'id, "values"') == [(0, [1.5]), (1, None), (2, None), (3, None)]


@pytest.mark.parametrize("large", ["7" * 1200, [0.5] * 900], ids=["number", "array"])
def test_a_null_with_no_schema_that_may_hide_an_unchanged_value_fails_the_run(job, kafka, registry, large):
    kafka.send(change("c", after={"id": 1, "amount": large, "note": "a" * 2000}, connector="postgresql"),
               key=b'{"id": 1}')
    job.sync(envelope="debezium")
    kafka.send(change("u", after={"id": 1, "amount": large, "note": None}, connector="postgresql"), key=b'{"id": 1}')
    job.sync()
    assert rows(job, "note") == [(None,)]

    kafka.send(change("u", after={"id": 1, "amount": None, "note": None}, connector="postgresql"), key=b'{"id": 1}')
    assert 'the field "amount" of the row with the key 1, which had a large array or number' in job.fails()


def test_debezium_events_that_no_table_can_follow_fail_the_run(job, kafka, registry):
    kafka.send(change("c", after={"id": 1, "email": "a"}), key=b'{"id": 1}')
    assert "Set key: [id]" in job.fails(envelope="debezium", key=["email"], status=2)
    kafka.send(change("t"))
    assert "offset 1 truncates the table, but nothing tells which events" in job.fails(key=["id"], max_rejected=9)
