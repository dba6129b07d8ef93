"""Singer taps and Airbyte sources, by their habits. Real ones are in tests/interop."""
import gzip
import json

import pytest

from tests.harness.connectors import FIXTURES

SCHEMA = {"properties": {"id": {"type": "integer", "maximum": 2 ** 70}, "at": {"format": "date-time"}}}
NAMED = {"type": "SCHEMA", "stream": "t"}


class Program:
    def __init__(self, job, folder, kind, catalog, usage="--catalog"):
        self.script, self.log, self.lines = folder / "script.json", folder / "log", {"discover": [catalog]}
        command = job.site.install(f"#!/bin/sh\nHELP={usage} exec /usr/bin/python3 -BS {FIXTURES}/replay.py \"$@\"")
        job.connections[job.name] = {"type": kind, "command": command, "config": {
            "script": str(self.script), "log": str(self.log), "refresh_token": "first-CANARY"}}
        job.settings.update(source=job.name, table="t")

    def prints(self, *lines, command="read"):
        self.lines[command] = lines
        self.script.write_text(json.dumps(self.lines))

    def given(self, name):
        return json.loads(json.loads(self.log.read_text().splitlines()[-1]).get(name, "null"))


def singer(job, folder, usage="--catalog", **entry):
    return Program(job, folder, "singer", {"streams": [{"tap_stream_id": "other", "schema": {}}, {
        "tap_stream_id": "t", "schema": SCHEMA, "key_properties": ["id"], **entry}]}, usage)


def airbyte(job, folder, *modes):
    return Program(job, folder, "airbyte", {"type": "CATALOG", "catalog": {"streams": [{
        "name": "t", "json_schema": SCHEMA, "supported_sync_modes": modes, "default_cursor_field": ["at"],
        "source_defined_primary_key": [["id"]]}]}})


def record(id, stream="t", **fields):
    return {"type": "RECORD", "stream": stream, "record": {"id": id, **fields}}


def envelope(id, **fields):
    return {"type": "RECORD", "record": {"stream": "t", "data": {"id": id, **fields}}}


def state(value, count=0):
    return {"type": "STATE", "state": {"type": "STREAM", "sourceStats": {"recordCount": float(count)},
                                       "stream": {"stream_descriptor": {"name": "t"}, "stream_state": value}}}


def status(name):
    return {"type": "TRACE", "trace": {"stream_status": {"stream_descriptor": {"name": "t"}, "status": name}}}


def ids(job):
    return job.target.column("SELECT id FROM copy ORDER BY id")


@pytest.mark.parametrize("usage", ["--catalog", "--properties"])
def test_a_tap_gets_its_selection_and_its_last_state_and_can_delete(job, tmp_path, usage):
    tap = singer(job, tmp_path, usage, replication_key="at")
    tap.prints(NAMED, record(1, at="2024-01-31T09:00:00+01:00"), record(2), record(9, "other"),
               {"type": "STATE", "value": {}}, {"type": "STATE", "value": {"n": 2 ** 70, "token": "CANARY"}})
    job.sync()
    other, own = tap.given(usage[2:])["streams"]
    assert (other["metadata"][0]["metadata"], own["schema"]["properties"]) == \
        ({"selected": False}, SCHEMA["properties"])
    assert own["metadata"][0]["metadata"] == \
        {"selected": True, "replication-method": "INCREMENTAL", "replication-key": "at"}
    tap.prints(NAMED, record(2, _sdc_deleted_at="2024-02-01T00:00:00Z"))
    job.sync()
    assert tap.given("state") == {"n": 2 ** 70, "token": "CANARY"} and "CANARY" not in str(job.checkpoint())
    assert job.target.contents("copy") == ['(1,"2024-01-31 08:00:00+00")']


def test_boundary_rows_with_no_key_are_not_added_again(job, tmp_path):
    tap = singer(job, tmp_path, key_properties=[])
    for numbers in [1, 2, 2], [2, 2, 3]:
        tap.prints(*map(record, numbers), {"type": "STATE", "value": {"n": 2}})
        job.sync()
    assert ids(job) == [1, 2, 2, 3]


def test_a_new_version_takes_the_place_of_all_rows_and_a_batch_carries_some(job, tmp_path):
    tap = singer(job, tmp_path)
    (tmp_path / "rows.gz").write_bytes(gzip.compress(b'{"id": 2}\n{"id": 3}'))
    tap.prints(record(1), {"type": "ACTIVATE_VERSION", "stream": "t", "version": 1})
    job.sync()
    tap.prints({"type": "BATCH", "stream": "t", "encoding": {"format": "jsonl"},
                "manifest": [f"file://{tmp_path}/rows.gz"]},
               {"type": "ACTIVATE_VERSION", "stream": "t", "version": 2})
    job.sync()
    assert ids(job) == [2, 3]


@pytest.mark.slow_after_first
@pytest.mark.parametrize("lines, message", [
    ([], "no word of the stream"),
    ([record(1), '{"type": "RECORD", "str'], "no Singer message"),
    ([record(1), "!print('Gracefully shutting down...', file=sys.stderr)"], "it was told to stop"),
    ([record(1), "!os.kill(os.getppid(), 15)"], "it was told to stop"),
    ([record(1), "!sys.exit(config['refresh_token'])"], "status 1. Its standard error ended: ***"),
], ids=str)
def test_a_tap_that_stops_short_fails(job, tmp_path, lines, message):
    singer(job, tmp_path).prints(*lines)
    assert message in job.fails()


@pytest.mark.parametrize("kind", ["singer", "airbyte"])
def test_a_rotated_token_outlasts_a_failed_run(job, tmp_path, kind):
    program = singer(job, tmp_path) if kind == "singer" else airbyte(job, tmp_path)
    program.prints("!json.dump({**config, 'refresh_token': 'second-CANARY'}, open(paths['config'], 'w'))"
                   if kind == "singer" else
                   {"type": "CONTROL", "control": {"connectorConfig": {"config": {"refresh_token": "second-CANARY"}}}},
                   "!sys.exit('second-CANARY')")
    assert "CANARY" not in job.fails()
    program.prints(NAMED)
    job.sync()
    assert program.given("config")["refresh_token"] == "second-CANARY"
    for change, token in ({"log": f"{program.log}2"}, "second-CANARY"), ({"refresh_token": "new-CANARY"}, "new-CANARY"):
        job.connections[job.name]["config"].update(change)
        job.sync()
        program.log = tmp_path / "log2"
        assert program.given("config")["refresh_token"] == token


def test_a_users_edit_wins_over_the_programs_and_keeps_the_token_beside_it(job, tmp_path):
    program, config = singer(job, tmp_path), job.connections[job.name]["config"]
    config.update(credentials={"refresh_token": config.pop("refresh_token"), "secret": "old-CANARY"}, region="eu")
    program.prints("!config['credentials']['refresh_token'] = 'second-CANARY'",
                   "!json.dump({**config, 'start': '2020', 'size': 5}, open(paths['config'], 'w'))", NAMED)
    job.sync()
    program.prints(NAMED)
    del config["region"]
    config["start"], config["credentials"]["secret"] = "2010", "new-CANARY"
    job.sync()
    assert program.given("config") == \
        {**config, "size": 5, "credentials": {"refresh_token": "second-CANARY", "secret": "new-CANARY"}}


@pytest.mark.parametrize("mode, given, left", [("incremental", [state({"n": 2}, 2)["state"]], [1, 3]),
                                               ("full_refresh", None, [3])])
def test_only_an_incremental_source_gets_its_state_back(job, tmp_path, mode, given, left):
    source = airbyte(job, tmp_path, mode)
    source.prints("a log line", status("STARTED"), envelope(1), envelope(2), state({"n": 2}, 2), status("COMPLETE"))
    job.sync()
    source.prints(envelope(2, _ab_cdc_deleted_at="2024-01-01T00:00:00Z"), envelope(3))
    job.sync()
    assert (source.given("state"), ids(job)) == (given, left)
    assert source.given("catalog")["streams"][0]["sync_mode"] == mode


@pytest.mark.parametrize("lines, message", [
    ([{"type": "TRACE", "trace": {"error": {"message": "quota"}}}], "quota"),
    ([status("INCOMPLETE")], "did not say that the stream was complete"),
    ([state({}, 2)], "counts 2 records, but 1 came"),
    (['{"type": "RECORD", "rec'], "not valid JSON"),
], ids=str)
def test_a_source_that_exits_with_0_may_still_have_failed(job, tmp_path, lines, message):
    source = airbyte(job, tmp_path, "incremental")
    source.prints(envelope(1), *lines)
    assert message in job.fails()
    source.prints({"type": "CONNECTION_STATUS", "connectionStatus": {"status": "FAILED", "message": "no"}},
                  command="check")
    assert "check failed: no" in job.site.run("check", job.name, status=1).stderr


def test_a_batch_is_read_to_its_last_byte_or_fails(job, tmp_path):
    tap, path = singer(job, tmp_path), tmp_path / "rows.gz"
    tap.prints({"type": "BATCH", "stream": "t", "encoding": {"format": "jsonl"}, "manifest": [f"file://{path}"]})
    path.write_bytes(packed := gzip.compress(b'{"id": 1}\n' + b'{"id": 2}'.ljust(4095)))
    assert job.sync()["rows_read"] == 2
    path.write_bytes(packed[:-6] + bytes([packed[-6] ^ 1]) + packed[-5:])
    assert "damaged" in job.fails()


def test_a_key_that_only_the_schema_names_must_be_given(job, tmp_path):
    singer(job, tmp_path, key_properties=[]).prints({**NAMED, "key_properties": ["id"]}, record(1, _sdc_deleted_at=""))
    assert "key is needed" in job.fails(status=2)
    job.sync(key="id")
    assert ids(job) == [1]


@pytest.mark.parametrize("setting", [{"credentials": {"value": "CANARY"}}, {"pwd": "CANARY"},
                                     {"dsn": "host=a password=CANARY"}, {"url": "https://a/?x=1&api_key=CANARY"}])
def test_a_secret_is_found_wherever_a_config_has_it(job, tmp_path, setting):
    singer(job, tmp_path).prints("!sys.exit('with CANARY')")
    job.connections[job.name]["config"].update(setting)
    assert job.fails().endswith("with ***")


@pytest.mark.parametrize("lines", [["Usage: source"], [status("INCOMPLETE"), status("COMPLETE")]])
def test_a_source_that_says_nothing_or_takes_back_a_failure_has_not_completed(job, tmp_path, lines):
    airbyte(job, tmp_path, "incremental").prints(*lines)
    assert "complete" in job.fails()


@pytest.mark.parametrize("config, method", [({}, {"method": "log"}), ({"default_replication_method": "LOG_BASED"}, {}),
                                            ({"replication_method": {"replication_slot": "s"}}, {})], ids=str)
def test_a_change_log_serves_one_collection(job, tmp_path, config, method):
    def apply(status, **collections):
        (tmp_path / "tidemark.yaml").write_text(json.dumps({
            "connections": {"db": {"type": "singer", "command": ["tap"], "config": config}},
            "collections": {name: {"source": "db", **method, **own} for name, own in collections.items()}}))
        return job.site.run("apply", "--file", str(tmp_path / "tidemark.yaml"), status=status).stderr

    assert "whose change log the collection a reads too" in apply(2, a={"table": "a"}, b={"table": "b"})
    assert "would share the change log of db" in apply(2, a={"tables": ["*"]})
    assert "collection b reads too" in apply(2, a={"table": "a", "method": "full"}, b={"table": "b"}, c={"table": "c"})


def test_a_stream_with_no_method_is_given_one_unless_the_config_has_a_default(job, tmp_path):
    tap = singer(job, tmp_path)
    tap.prints(record(1), {"type": "STATE", "value": {"n": 1}})
    job.sync()
    assert tap.given("catalog")["streams"][1]["metadata"][0]["metadata"]["replication-method"] == "FULL_TABLE"
    job.connections[job.name]["config"]["default_replication_method"] = "INCREMENTAL"
    tap.prints(record(2))
    job.sync()
    assert tap.given("catalog")["streams"][1]["metadata"][0]["metadata"] == {"selected": True}
    assert (tap.given("state"), ids(job)) == ({"n": 1}, [1, 2])


def test_a_value_that_the_source_has_cut_lands_only_if_that_is_allowed(job, tmp_path):
    cut = envelope(2, body="abc")
    cut["record"]["meta"] = {"changes": [{"field": "body", "change": "TRUNCATED", "reason": "TOO_LONG"}]}
    airbyte(job, tmp_path, "full_refresh").prints(envelope(1), cut, envelope(3))
    assert 'record 2 has the field "body" TRUNCATED by the source (TOO_LONG)' in job.fails()
    job.sync(lossy_fields=["body"])
    assert ids(job) == [1, 2, 3]


def test_a_new_column_has_the_schemas_type_unless_its_values_say_otherwise(job, tmp_path):
    types = {"id": "integer", "price": "number", "ok": "boolean", "tags": "array", "code": "string", "odd": "integer"}
    properties = {name: {"type": ["null", type]} for name, type in types.items()}
    properties["at"] = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]}
    tap = singer(job, tmp_path, schema={"properties": properties})
    tap.prints(record(1, price=2, code="2024-01-01", odd="n/a", old=1))
    job.sync()
    properties["old"] = {"type": "number"}
    tap.prints(record(1, price=2, old=1, ok=True, at="2024-01-01T00:00:00Z"))
    job.sync()
    assert job.target.types("copy") == {"id": "bigint", "price": "numeric", "ok": "boolean", "tags": "jsonb",
                                        "code": "text", "odd": "text", "at": "timestamp with time zone",
                                        "old": "bigint"}
