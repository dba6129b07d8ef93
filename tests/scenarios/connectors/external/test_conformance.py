"""`connector test`."""
import json

import pytest

from tests.harness.api import PAGED, page_of
from tests.harness.connectors import shelf

ITEMS = [{"id": n, "folder": [None, "a", "b"][n % 3], "at": n} for n in range(1, 10)]
SOUND = "read batches checkpoint count discover"


def failures(site, capabilities, status, **settings):
    (site.folder / "items.json").write_text(json.dumps(ITEMS))
    (site.folder / "more.json").write_text(json.dumps([*ITEMS, {"id": 10, "folder": "a", "at": 10}]))
    site.install(shelf(capabilities), "shelf.connector")
    site.write({"connections": {"own": {"type": "shelf", "path": "items.json"}},
                "collections": {"items": {"source": "own", "etag": "etag", **settings}}})
    return {result["check"]: result["detail"] for result in
            site.json("connector", "test", "shelf", "--change", "cp more.json items.json", status=status)
            if result["outcome"] != "passed"}


@pytest.mark.parametrize("capabilities, settings", [(SOUND, {}), ("read batches watermark count", {"watermark": "at"})])
def test_a_sound_connector_passes_every_check(bare, capabilities, settings):
    assert failures(bare, capabilities, 0, **settings) == {}


@pytest.mark.slow_after_first
@pytest.mark.parametrize("capabilities, settings, check, message", [
    (f"{SOUND} write", {}, "capabilities", "it declares write: shelf.connector: unsupported"),
    (SOUND, {"flaw": "never resumes"}, "resume", "a read from there gave every row again"),
    (SOUND, {"flaw": "overlap"}, "batches", "the batches overlap: batches 2 and 3 both gave the row id=1"),
    (SOUND, {"flaw": "gap"}, "batches", "leave a gap: they gave 6 rows, and count says 9"),
    (SOUND, {"flaw": "ids"}, "stability", "the ids are not stable"),
    (SOUND, {"flaw": "etags"}, "stability", "the etags are not stable"),
    (SOUND, {"flaw": "ignores folder"}, "read", "ignores the folder's id"),
    (SOUND, {"flaw": "skips"}, "resume", "resuming skips rows: after the change, it left out the row id=10"),
    ("read batches watermark", {"flaw": "skips", "watermark": "at"}, "resume", "a read since 5 left out the row id=5"),
    (SOUND, {"flaw": "swallows errors"}, "errors", "with a wrong path, the read succeeded with no rows"),
], ids=str)
def test_a_broken_connector_fails_the_check_for_its_fault(bare, capabilities, settings, check, message):
    assert message in failures(bare, capabilities, 1, **settings)[check]


def test_the_built_in_connectors_pass(bare, new_database, api, kafka, mariadb):
    source = new_database()
    source.run("CREATE TABLE t AS SELECT n AS id, now() AS at FROM generate_series(1, 999) n; "
               "ALTER TABLE t ADD PRIMARY KEY (id)")
    mariadb.run("CREATE OR REPLACE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT * FROM seq_1_to_50")
    api.serve(lambda request: page_of(ITEMS, request, 4) if request.method == "GET" and request.path == "/items" else
              {"schema": {"t": {}}} if request.method == "GET" else
              {"insert": [] if json.loads(request.body)["state"] else ITEMS, "state": {"n": 1}})
    kafka.send(*ITEMS)
    (bare.files / "a.csv").write_text("id\n1\n")
    types = {"postgres": (source.url, {"table": "t", "watermark": "at", "batch_rows": 300}),
             "rest": (api.url, {**PAGED, "key": "id"}), "weld": (api.url, {"table": "t"}),
             "files": ("files", {"files": "*.csv", "settle": "0s"}),
             "odbc": (mariadb.url, {"table": "t", "batch_rows": 7}),
             "kafka": (kafka.url, {"topic": "events", "batch_rows": 2})}
    changes = {"postgres": ["--change", f"psql {source.url} -c 'INSERT INTO t VALUES (0)'"],
               "files": ["--change", "cp files/a.csv files/b.csv; echo 2 >>files/b.csv"]}
    bare.write({"connections": {name: {"type": name, "url": url} for name, (url, _) in types.items()},
                "collections": {f"{name}_rows": {**own, "source": name} for name, (_, own) in types.items()}})
    for name in types:
        results = bare.json("connector", "test", name, *changes.get(name, []))
        assert {result["check"] for result in results if result["outcome"] == "skipped"} <= \
            {"resume", *["batches"] * (name in ("rest", "files"))}
