"""Real Singer taps, and a real Airbyte source."""
import json
import os

from tests.interop.servers import TOOLS


def sync(site, kind, command, config, **collection):
    site.write({"connections": {"own": {"type": kind, "command": str(TOOLS / command), "config": config}},
                "collections": {"copy": {"source": "own", **collection}}})
    return [(run["rows_read"], run["rows_written"]) for run in site.json("sync")]


def test_tap_jsonl(site):
    def add(name, numbers, time):
        (site.files / name).write_text("".join(json.dumps({"id": n}) + "\n" for n in numbers))
        os.utime(site.files / name, (time, time))

    job = "singer", "tap-jsonl/bin/tap-jsonl", {"path": f"{site.files}/*.jsonl", "stream_name": "t",
                                                "primary_keys": ["id"]}
    add("a.jsonl", range(100), 1.5e9)
    add("b.jsonl", range(100, 110), 1.6e9)
    assert sync(site, *job, table="t") == [(110, 110)]
    add("c.jsonl", range(110, 115), 1.7e9)
    assert sync(site, *job, table="t")[0][1] == 5  # it reads every file again, whatever its state
    assert site.database.column("SELECT id FROM copy ORDER BY id") == list(range(115))


def test_tap_rest_api(site, api):
    items = [{"id": n, "at": f"2024-01-{n:02}T00:00:00"} for n in range(1, 21)]
    api.serve(lambda request: [item for item in items if item["at"] >= request.query.get("since", "")])
    job = "singer", "tap-rest-api-msdk/bin/tap-rest-api-msdk", {"api_url": api.url, "streams": [{
        "name": "t", "path": "/", "primary_keys": ["id"], "replication_key": "at", "start_date": "2020-01-01T00:00:00",
        "source_search_field": "since", "source_search_query": "$last_run_date"}]}
    assert sync(site, *job, table="t") == [(20, 20)]
    items.append({"id": 21, "at": "2024-02-01T00:00:00"})
    assert sync(site, *job, table="t") == [(2, 1)]
    site.run("connector", "test", "singer")


def test_tap_postgres(site, new_database):
    source = new_database()
    source.run("CREATE TABLE t (id int PRIMARY KEY, exact numeric, at timestamptz); INSERT INTO t SELECT n, "
               "n + 0.000000000000000001, timestamptz '2024-01-01' + n * interval '1.5 s' "
               "FROM generate_series(1, 500) n")
    job = "singer", "meltanolabs-tap-postgres/bin/tap-postgres", {
        "sqlalchemy_url": source.url.replace("postgres:", "postgresql+psycopg2:"), "filter_schemas": ["public"]}
    assert sync(site, *job, table="public-t", cursor="at") == [(500, 500)]
    source.run("UPDATE t SET exact = 0, at = now() WHERE id <= 3")
    assert sync(site, *job, table="public-t", cursor="at") == [(4, 3)]
    assert site.database.run("SELECT id, exact, at FROM copy ORDER BY id") == source.run("TABLE t ORDER BY id")


def test_source_faker(site):
    job = "airbyte", "airbyte-source-faker/bin/source-faker", {"count": 200, "seed": 1, "always_updated": False,
                                                               "parallelism": 1}
    assert sync(site, *job, table="users") == [(200, 200)]
    assert sync(site, *job, table="users") == [(0, 0)]
    assert site.database.types("copy")["updated_at"] == "timestamp with time zone"
    site.run("connector", "test", "airbyte", status=0)
    assert "check succeeded" in site.run("check", "own").stdout
