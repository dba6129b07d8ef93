"""The items of a for_each may hold credentials. None is stored or shown, and no item loses its position for that."""
import hashlib
import json
import subprocess

from tests.harness.api import reply
from tests.harness.postgres import BIN
from tests.harness.site import ROOT

STAMP, SINCE = "2024-05-01T00:00:01Z", "2024-05-01T00:00:00Z"
SHOPS = {"source": "api", "key": "id", "watermark": "at", "window": {"lookback": "0"},
         "request": {"path": "/${parent.shop}", "query": {"since": "${window.from}"},
                     "headers": {"Authorization": "Bearer ${parent.pass}"}}}


def one_row(request):
    return [{"id": request.path, "at": STAMP}]


def stored(job):
    """Everything in Tidemark's tables, and in its logs. Every secret here has TOKEN in it."""
    dumps = [subprocess.run([f"{BIN}/pg_dump", "--data-only", "--schema", schema, database.url], capture_output=True,
                            text=True, check=True).stdout
             for database, schema in ((job.site.database, "tidemark"), (job.target, "tidemark_load"))]
    return "".join(dumps) + job.site.logs()


def assert_no_token(text):
    assert "TOKEN-" not in text


def starts(job, **settings):
    """Syncs, and returns where each item began, by its token."""
    job.api.requests.clear()
    job.sync(**settings)
    return {request.headers["Authorization"][7:]: request.query.get("since") for request in job.api.requests}


def items(*pairs):
    return [{"shop": shop, "pass": token} for shop, token in pairs]


def test_a_secret_of_an_item_is_neither_stored_nor_shown(job, monkeypatch):
    monkeypatch.setitem(job.site.env, "SHOP", "TOKEN-env")
    job.api.serve(one_row)
    job.sync(**SHOPS, for_each=items(("${env.SHOP}", "TOKEN-a"), ("b", "TOKEN-b")))
    assert sorted((request.path, request.headers["Authorization"]) for request in job.api.requests) == \
        [("/TOKEN-env", "Bearer TOKEN-a"), ("/b", "Bearer TOKEN-b")]
    assert job.target.value("SELECT count(*) FROM tidemark_load.position WHERE item LIKE 'shop=\"b\" pass=\"#%'") == 1

    job.api.serve(lambda request: reply(request.headers["Authorization"].encode(), 400))
    assert job.fails().endswith("It began: Bearer ***")
    assert_no_token(stored(job) + str(job.site.run("check", job.name, status=1)))


def test_a_secret_in_a_parent_table_stays_there_through_trees_and_positions(job):
    parent = f"{job.name}_shops"
    job.others[parent] = {"source": "db", "target": "warehouse", "query": "SELECT 'a' AS shop, 'TOKEN-a' AS token"}
    job.api.serve(lambda request: [] if request.query else [{"id": "sub", "name": "sub", "kind": "folder"}])
    job.write(source="api", for_each=parent, key="id", tree={"folder": {"kind": "folder"}},
              request={"path": "/${parent.token}", "query": {"in": "${folder}"}})
    job.site.run("sync")
    assert [request.target for request in job.api.requests] == ["/TOKEN-a", "/TOKEN-a?in=sub"]

    job.api.serve(lambda request: {"items": [{"id": 1}], "link": "/TOKEN-a?after=1"})
    job.sync("--reload", job.name, tree=None, request={"path": "/${parent.token}"}, records="body.items",
             resume={"url": "body.link"})
    job.sync()
    assert job.api.requests[-1].target == "/TOKEN-a?after=1"
    assert_no_token(stored(job))


def test_an_item_keeps_its_position_when_only_its_credential_changes(job):
    job.api.serve(one_row)
    job.sync(**SHOPS, for_each=items(("a", "TOKEN-a1"), ("b", "TOKEN-b1"), ("b", "TOKEN-b2")))

    # The two items of shop b differ only in their tokens, so a third token may be a third account.
    rotated = items(("a", "TOKEN-a2"), ("b", "TOKEN-b1"), ("b", "TOKEN-b3"), ("c", "TOKEN-a1"))
    assert starts(job, for_each=rotated) == {"TOKEN-a2": SINCE, "TOKEN-b1": SINCE, "TOKEN-b3": None, "TOKEN-a1": None}
    assert job.site.json("runs", job.name)[0]["notices"] == [
        "Items of for_each that have a new credential, and kept their positions: 1. If one is of another account, run "
        "with --full."]

    assert starts(job, for_each=items(("a", "TOKEN-a3"))) == {"TOKEN-a3": SINCE}
    assert job.target.column("SELECT value ? 'replaces' FROM tidemark_load.position WHERE item LIKE 'shop=\"a\"%'") == \
        [False]


def test_a_secret_that_says_what_to_read_makes_another_item(job):
    job.api.serve(one_row)
    request = {"path": "/${parent.shop}", "query": {"since": "${window.from}", "token": "${parent.pass}"},
               "headers": {"Authorization": "Bearer ${parent.pass}"}}
    job.sync(**{**SHOPS, "request": request}, for_each=items(("a", "TOKEN-1")))
    assert starts(job, for_each=items(("a", "TOKEN-2"))) == {"TOKEN-2": None}


def test_an_item_that_is_only_a_credential_is_read_afresh_when_that_changes(job):
    job.api.serve(one_row)
    job.sync(**{**SHOPS, "request": {**SHOPS["request"], "path": "/"}}, for_each=items(("a", "TOKEN-1")))
    assert starts(job) == {"TOKEN-1": SINCE}
    assert starts(job, for_each=items(("a", "TOKEN-2"))) == {"TOKEN-2": None}


def run_again(database, path):
    database.run(next(ROOT.glob(path)).read_text())


def test_the_positions_that_version_1_stored_lose_their_secrets_and_are_still_found(job):
    long = "TOKEN-" + "x" * 200
    job.api.serve(one_row)
    job.sync(**SHOPS, for_each=items(("a", "TOKEN-a")))
    names = ['shop="a \\"é\\\\" pass="TOKEN-a"', 'shop=7 pass="TOKEN-old"', 'shop="gone" pass="TOKEN-gone"',
             hashlib.sha256(f'shop="c" pass="{long}"'.encode()).hexdigest()]
    job.target.run("WITH own AS (DELETE FROM tidemark_load.position RETURNING *) INSERT INTO tidemark_load.position "
                   "SELECT installation, collection, unnest(%s), value FROM own "
                   "UNION ALL SELECT installation, 'files', 'a=\"b\".csv', '{\"part\": 1}' FROM own", names)
    run_again(job.target, "migrations/target/0003_*.sql")
    assert_no_token(stored(job))

    now = items(('a "é\\', "TOKEN-a"), (7, "TOKEN-new"), ("c", long))
    assert starts(job, for_each=now) == {"TOKEN-a": SINCE, "TOKEN-new": SINCE, long: SINCE}
    shops = job.target.column("SELECT split_part(item, ' pass=', 1) FROM tidemark_load.position")
    gone = hashlib.sha256(b'"gone"').hexdigest()[:16]
    assert sorted(shops) == ['a="b".csv', f'shop="#{gone}"', 'shop="a \\"é\\\\"', 'shop="c"', 'shop=7']


def test_the_batches_and_errors_that_version_1_stored_lose_their_secrets_and_a_failed_run_can_be_retried(own_job):
    job, database = own_job, own_job.site.database
    job.site.run("migrate")
    job.api.serve(lambda request: reply({}, 400) if request.path == "/b" else one_row(request))
    job.fails(**SHOPS, concurrency=1, for_each=items(("a", "TOKEN-a"), ("b", "TOKEN-b")))
    name = 'shop="a" pass="TOKEN-a"'
    error = "GET https://example.com/botTOKEN-x7Qp2Lw9Zk4/a?b=c: HTTP 400"
    database.run("UPDATE tidemark.batch SET spec = %s", json.dumps({"item": name, "parent": {"pass": '"TOKEN-a"'}}))
    database.run("UPDATE tidemark.read_batch_result SET accumulator = %s", json.dumps({"items": {name: {}}}))
    database.run("UPDATE tidemark.run SET error = %s, notices = %s", error, [error, "http://example.com/a is kept"])
    database.run("INSERT INTO tidemark.alert (collection, event, detail, not_before) "
                 "VALUES (%s, 'failed', %s, 'infinity')", job.name, json.dumps({"error": error}))

    run_again(database, "migrations/0003_*.sql")
    assert_no_token(stored(job))
    hidden = "GET https://example.com/***: HTTP 400"
    assert database.run("SELECT error, notices FROM tidemark.run") == \
        [(hidden, [hidden, "http://example.com/a is kept"])]

    job.api.serve(one_row)
    job.site.run("retry", 1, "--wait")
    assert job.target.column("SELECT id FROM copy ORDER BY id") == ["/a", "/b"]
