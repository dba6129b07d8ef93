"""Every command treats a table set as one thing, with detail for each table."""
import json
import signal
import urllib.request

import pytest

from tests.harness.api import Api
from tests.harness.site import SECRETS, direct, send
from tests.harness.waiting import wait_for

TABLES = """CREATE TABLE a (id int PRIMARY KEY, n int, day date);
            INSERT INTO a SELECT g, 0, date '2024-01-01' + g FROM generate_series(1, 20) g;
            CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;
            CREATE TABLE c AS SELECT id, n FROM a;"""


def make_set(job):
    job.source.run(TABLES)
    job.settings.update(tables=["public.*"], watermark="xmin")
    return job


@pytest.fixture
def app(job):
    return make_set(job)


@pytest.fixture
def own_app(site, own_job):
    site.start_coordinators()
    site.start_workers()
    return make_set(own_job)


def statuses(job):
    """By table, and under "" the set's."""
    return {status["collection"][len(job.name) + 1:]: status for status in job.site.json("status", job.name)}


def written(run):
    return {table["target_table"].removeprefix("public."): table["rows_written"] for table in run["tables"]}


def assert_copied(job):
    for name in "abc":
        assert job.target.contents(name) == job.source.contents(name), name


def test_verify_is_one_run_with_findings_for_each_table(app):
    name = app.name
    app.sync(concurrency=2)
    assert app.site.run("verify", f"{name}*").stdout == \
        f"{name}: compared 3 tables with 60 rows, and found no difference\n"

    app.target.run("UPDATE b SET n = 1 WHERE id = 7")
    app.source.run("UPDATE a SET n = 1 WHERE id = 1")
    lines = app.site.run("verify", name, status=1).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        f"{name}.b: public.b differs from the source's 20 rows: 1 different", "KEY IS DETAIL", "id=7 different n",
        f"{name}: compared 3 tables with 60 rows, and found differences in 1 table, apart from 1 row changed since "
        "the last run"]
    assert "differs" in app.site.run("verify", f"{name}.b", status=1).stdout

    # A table that fails holds up no other, and a retry does only that one.
    app.source.run("ALTER TABLE c ADD PRIMARY KEY (id)")
    app.target.run("ALTER TABLE c RENAME TO hidden; CREATE VIEW c AS TABLE hidden")
    failed = app.site.await_run(app.site.rpc("collection.verify", collection=name)["run"])
    assert failed["error"].startswith(f"1 of its 3 tables failed. {name}.c: ")
    assert [(found["collection"], found["different"]) for found in failed["verification"]["tables"]] == \
        [(f"{name}.a", 0), (f"{name}.b", 1)]
    app.target.run("DROP VIEW c; ALTER TABLE hidden RENAME TO c")
    [retried] = app.site.json("retry", failed["id"], "--wait", status=1)
    assert (retried["state"], len(retried["verification"]["tables"])) == ("succeeded", 3)
    assert app.site.database.value("SELECT count(*) FROM tidemark.run WHERE set_run = %s", failed["id"]) == 4

    assert not any(run["set_run"] for run in app.site.rpc("run.list")["runs"])
    assert not any(status["last_error"] for status in statuses(app).values())


def test_a_verification_keeps_the_set_still_and_stops_with_its_tables(app):
    app.sync(concurrency=1)
    app.site.arm("read.begun")
    run = app.site.rpc("collection.verify", collection=app.name)["run"]
    app.site.await_hit("read.begun")
    for name in app.name, f"{app.name}.c":
        assert "is held by" in app.site.run("run", name, status=3).stderr

    app.site.run("cancel", run)
    states = "SELECT state FROM tidemark.run WHERE set_run = %s"
    wait_for(lambda: app.site.database.column(states, run) == ["cancelled"])
    assert len(app.site.json("retry", run, "--wait")[0]["verification"]["tables"]) == 3


def test_a_verification_goes_on_under_another_coordinator(site, own_job):
    job = make_set(own_job)
    first, _ = site.start_coordinators(2, lease="2s")
    site.start_workers()
    job.sync(concurrency=1)
    site.arm("read.begun")
    run = site.rpc("collection.verify", collection=job.name)["run"]
    reader = site.await_hit("read.begun")
    first.kill()
    send(reader, signal.SIGKILL)
    ended = site.await_run(run)
    assert (ended["state"], ended["verification"]["rows"]) == ("succeeded", 60)


def test_dead_letters_are_listed_and_replayed_together(app):
    app.sync(max_rejected=5)
    app.target.run("ALTER TABLE a ADD CONSTRAINT zero CHECK (n = 0); ALTER TABLE b ADD CONSTRAINT zero CHECK (n = 0)")
    app.source.run("UPDATE a SET n = 1 WHERE id < 3; UPDATE b SET n = 1 WHERE id = 3")
    assert app.sync()["rows_rejected"] == 3

    def tables(name):
        return sorted(letter["table"] for letter in app.site.json("dead-letters", "list", name))
    assert tables(app.name) == ["public.a", "public.a", "public.b"] and tables(f"{app.name}.b") == ["public.b"]

    app.target.run("ALTER TABLE a DROP CONSTRAINT zero; ALTER TABLE b DROP CONSTRAINT zero")
    [run] = app.site.json("dead-letters", "replay", app.name)
    assert (written(run), run["tables_covered"], run["rows_written"]) == ({"a": 2, "b": 1}, 2, 3)
    assert tables(app.name) == [] and app.sync()["rows_read"] == 0
    assert_copied(app)


def test_a_range_under_xmin_is_of_a_named_column_or_of_the_key(app):
    follower = f"{app.name}_next"
    app.others[follower] = {"source": "db", "query": "SELECT 1 AS id", "target": "warehouse"}
    app.sync(then=[follower])
    app.source.run("UPDATE a SET n = 1; UPDATE b SET n = 1; INSERT INTO a VALUES (21, 0, '2024-01-03')")

    run, followed = app.site.json("run", app.name, "--wait", "--column", "day",
                                  "--from", "2024-01-02", "--to", "2024-01-04")
    assert (written(run), followed["collection"]) == ({"a": 3, "b": 2}, follower)
    assert run["notices"] == ["The range left out 1 of the 3 tables, for lack of the column day."]
    assert len(app.site.json("runs", follower)) == 2
    assert app.site.json("run", f"{app.name}.a", "--wait", "--from", 19)[0]["rows_read"] == 3

    for name, flags, problem in [(app.name, ["--from", 1], "Name one with --column"),
                                 (f"{app.name}.c", ["--from", 1], "Name one with --column"),
                                 (app.name, ["--from", 1, "--column", "x"], "none of the tables has"),
                                 (f"{app.name}.a", ["--from", 1, "--column", "x"], "is not a column that is read"),
                                 (app.name, ["--column", "id"], "also needs from or to")]:
        assert problem in app.site.run("run", name, "--wait", *flags, status=2).stderr

    # The range has left the checkpoints alone, and a row that only it has brought is followed like any other.
    app.source.run("DELETE FROM a WHERE id = 21")
    app.sync()
    assert_copied(app)


def test_each_table_has_a_status_and_the_set_has_the_alerts_and_the_metrics(own_app):
    app, site, name = own_app, own_app.site, own_app.name
    app.source.run("CREATE TABLE d AS TABLE c")
    with Api() as hook:
        app.sync(land="each", webhook=hook.url, stale_after="1h")
        first = statuses(app)
        second = app.sync()
        assert (second["tables_covered"], second["tables_unchanged"]) == (4, 4)
        before = statuses(app)
        assert before["a"]["complete_to"] == before[""]["complete_to"] > first["a"]["complete_to"]
        assert before["a"]["last_data_at"] == first["a"]["last_data_at"] is not None

        site.run("pause", f"{name}.c")
        app.target.run("ALTER TABLE b ADD CONSTRAINT zero CHECK (n = 0)")
        app.source.run("UPDATE b SET n = 1; DROP TABLE d")
        for _ in range(2):
            site.run("sync", status=1)
        now = statuses(app)
        assert {table: (status["state"], bool(status["last_error"]), status["complete_to"] > before["a"]["complete_to"])
                for table, status in now.items()} == {
            "": ("failed", True, False), "a": ("succeeded", False, True), "b": ("failed", True, False),
            "c": ("succeeded", False, False), "d": ("succeeded", False, False)}
        assert now["b"]["last_success_at"] == before["b"]["last_success_at"]
        assert now["d"]["gone_at"] and now[""]["tables"] == 3

        shown = site.run("status", "--check", status=1)
        assert [line.split()[0] for line in shown.stdout.splitlines()[1:]] == \
            [name, f"{name}.b", f"{name}.c", f"{name}.d"]
        assert shown.stderr.endswith(f"failing or stale: {name}\n")
        request = urllib.request.Request(site.coordinators[0].url + "/metrics",
                                         headers={"Authorization": f"Bearer {SECRETS['TIDEMARK_TOKEN']}"})
        metrics = direct.open(request).read().decode()
        assert f"{name}." not in metrics
        for state in "ok", "failing", "paused", "gone":
            assert f'tidemark_tables{{collection="{name}",state="{state}"}} 1\n' in metrics

        app.target.run("ALTER TABLE b DROP CONSTRAINT zero")
        site.run("resume", f"{name}*")
        last = app.sync()
        now = statuses(app)
        assert all((now[table]["run_id"], now[table]["last_error"]) == (last["run"], None) for table in "abc")
        assert [run["rows_written"] for run in site.json("runs", f"{name}.b")] == [20, 20]

        wait_for(lambda: len(hook.requests) == 2)
        alerts = [json.loads(request.body) for request in hook.requests]
        assert [(alert["collection"], alert["event"]) for alert in alerts] == [(name, "failed"), (name, "recovered")]
        assert f"{name}.b" in alerts[0]["error"]

    renamed = {**app.settings, "renamed_from": name}
    site.write({"connections": app.connections, "collections": {"shop": renamed}})
    site.run("apply")
    assert [row["collection"] for row in site.json("checkpoint", "show", "shop")] == \
        ["shop", "shop.a", "shop.b", "shop.c", "shop.d"]
    assert site.json("sync")[0]["rows_read"] == 0
    site.write({"connections": app.connections})
    site.run("apply", "--prune")
    assert site.json("status") == []


def test_check_preview_and_sync_say_enough_and_no_more(app):
    name = app.name
    for number in range(22):
        app.source.run(f"CREATE TABLE t{number:02} AS SELECT 1 AS id")
    app.others = {f"{name}_bad": {"source": "db", "query": "SELECT 1 / 0", "target": "warehouse"}}
    app.write()

    checked = app.site.run("check", name).stdout.splitlines()
    assert checked[1:3] + checked[-1:] == ["  25 tables match:", f"  {name}.a: public.a into public.a", "  and 5 more"]
    previewed = app.site.run("preview", name, "--limit", 2).stdout
    assert "public.b: of 2 rows read" in previewed and "These are the first of 25 tables." in previewed
    assert not app.target.has("a")

    lines = app.site.run("sync", status=1).stdout.splitlines()
    assert lines[0].endswith(", and changed 25 of 25 tables: 82 read, 82 written")
    assert (lines[1], lines[21]) == ("  public.a: 20 read, 20 written", "  and 5 more, which are in tidemark.run_table")
    assert len(lines) == 23 and lines[22].startswith("2 collections in ")
    assert lines[22].endswith(f", 1 succeeded, 1 failed ({name}_bad): 82 read, 82 written")


def test_a_range_or_a_replay_does_not_hide_that_the_syncs_fail(job):
    job.source.run("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1)")
    job.sync(tables=["public.*"], watermark="xmin")
    job.target.run("ALTER TABLE a ADD CHECK (id = 1)")
    job.source.run("INSERT INTO a VALUES (2)")
    job.site.run("sync", job.name, status=1)

    def list_failing():
        return job.site.database.column("SELECT collection FROM tidemark.status WHERE %s IN (collection, table_set) "
                                        "AND last_error IS NOT NULL ORDER BY 1", job.name)

    job.site.run("dead-letters", "replay", job.name)
    job.site.run("run", job.name, "--column", "id", "--to", "2", "--wait")
    assert list_failing() == [job.name, f"{job.name}.a"]

    job.source.run("DELETE FROM a WHERE id = 2")
    job.sync()
    assert list_failing() == []
