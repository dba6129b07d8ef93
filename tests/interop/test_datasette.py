"""A table from a real Datasette."""
import json
import sqlite3

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, serving


def test_a_table_follows_its_changes(site):
    places = json.load(open("/usr/share/iso-codes/json/iso_3166-2.json"))["3166-2"]
    source = sqlite3.connect(site.folder / "world.db", isolation_level=None)
    source.executescript("CREATE TABLE places (code text PRIMARY KEY, name text, revision integer); BEGIN")
    source.executemany("INSERT INTO places VALUES (?, ?, ?)", [(p["code"], p["name"], n) for n, p in enumerate(places)])
    source.execute("COMMIT")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    site.write({"connections": {"datasette": {"type": "rest", "url": url}}, "collections": {"places": {
        "source": "datasette", "records": "body.rows", "key": "code", "watermark": "revision",
        "request": {"path": "/world/places.json",
                    "query": {"_shape": "objects", "_size": 500, "revision__gt": "${window.from}", "_next": "${page}"}},
        "page": {"next": "body.next", "total": "body.filtered_table_rows_count"}, "window": {"lookback": "0"}}}})
    with serving([TOOLS / "datasette/bin/datasette", site.folder / "world.db", "--port", str(port)], f"{url}/.json"):
        assert site.json("sync")[0]["rows_written"] == len(places)
        source.execute("UPDATE places SET name = upper(name) || '!', revision = 9999 WHERE code LIKE 'DE-%'")
        assert [(run["rows_read"], run["rows_written"]) for run in site.json("sync")] == [(17, 16)]
    assert sorted(site.database.run("TABLE places")) == sorted(source.execute("SELECT * FROM places"))
