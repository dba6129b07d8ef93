"""Documents from a real CouchDB, by its feed of changes and by a query with bookmarks."""
import base64
import os

import pytest

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, call, serving, use_example
from tests.interop.tickets import UNSCHEDULED, Tickets, start_cluster

PASSWORD = "couch-CANARY"
SETTINGS = """
[couchdb]
single_node = true
database_dir = {folder}
view_index_dir = {folder}
[chttpd]
bind_address = 127.0.0.1
port = {port}
[admins]
admin = {password}
"""


@pytest.fixture
def couchdb(tmp_path_factory):
    """Its address. Erlang is told to listen by itself, or it would leave its port mapper running."""
    port, folder = free_port(), tmp_path_factory.mktemp("couchdb")
    (folder / "local.ini").write_text(SETTINGS.format(folder=folder, port=port, password=PASSWORD))
    env = {"HOME": folder, "PATH": os.defpath,
           "COUCHDB_INI_FILES": f"{TOOLS}/couchdb/lib/couchdb/etc/default.ini {folder}/local.ini",
           "ERL_FLAGS": f"-start_epmd false -erl_epmd_port {free_port()}"}
    url = f"http://127.0.0.1:{port}"
    with serving([TOOLS / "couchdb/bin/couchdb"], f"{url}/_up", env=env):
        yield url


def test_documents_follow_edits_and_deletes(site, couchdb):
    use_example(site, "couchdb.yaml", couchdb, COUCHDB_USER="admin", COUCHDB_PASSWORD=PASSWORD)

    def api(method, path, **body):
        credentials = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        return call(method, f"{couchdb}/shop{path}", body or None, Authorization=f"Basic {credentials}")

    def documents():
        return [row["doc"] for row in api("GET", "/_all_docs?include_docs=true")["rows"]]

    def sync():
        """Returns how many changes the feed gave."""
        runs = {run["collection"]: run for run in site.json("sync")}
        rows = sorted((doc["_id"], doc["_rev"], doc["status"], doc["lines"]) for doc in documents())
        assert sorted(site.database.run("SELECT _id, _rev, status, lines FROM documents")) == rows
        assert sorted(site.database.run("SELECT _id, _rev, status, lines FROM open_orders")) == [
            row for row in rows if row[2] == "open"]
        return runs["documents"]["rows_read"]

    api("PUT", "")
    api("POST", "/_bulk_docs", docs=[{"_id": f"order/{n}", "status": "open" if n % 4 else "paid",
                                      "lines": [{"item": "Größe 🌱", "count": n}]} for n in range(160)])
    assert sync() == 160

    old = documents()
    api("POST", "/_bulk_docs", docs=[*({**doc, "status": "sent"} for doc in old[:55]),
                                     *({**doc, "_deleted": True} for doc in old[55:60]),
                                     {"_id": "order/new", "status": "open", "lines": []}])
    assert sync() == 61
    assert sync() == 0


@pytest.mark.parametrize("table, prefix", [("tickets", ""), ("notes", "note-")])
def test_rows_become_documents_though_workers_are_killed(site, couchdb, table, prefix):
    use_example(site, "couchdb-write.yaml", couchdb, UNSCHEDULED, COUCHDB_USER="admin", COUCHDB_PASSWORD=PASSWORD)

    def api(method, path, **body):
        credentials = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        return call(method, f"{couchdb}/{table}{path}", body or None, Authorization=f"Basic {credentials}")

    def read_remote():
        documents = [row["doc"] for row in api("GET", "/_all_docs?include_docs=true")["rows"]]
        return [(document["id"], document["title"], document["body"]) for document in documents]

    api("PUT", "")
    api("PUT", f"/{prefix}3", id=3, title="There before", body="")
    start_cluster(site)
    tickets = Tickets(site, read_remote, table)
    tickets.create_edit_and_remove()
    assert api("GET", f"/{prefix}6")["_rev"].startswith("2-"), "a write whose answer was lost was made again"

    api("DELETE", f"/{prefix}1?rev={api('GET', f'/{prefix}1')['_rev']}")
    tickets.run(f"UPDATE {table} SET title = 'Back' WHERE id = 1")
    tickets.sync()

    api("PUT", f"/{prefix}2", **{**api("GET", f"/{prefix}2"), "title": "Theirs"})
    tickets.run(f"UPDATE {table} SET title = 'Ours' WHERE id = 2")
    if table == "notes":
        tickets.sync()
    else:
        assert "the API has another version of it" in tickets.sync_fails()
        assert api("GET", "/2")["title"] == "Theirs"
