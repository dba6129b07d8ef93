"""The command line and RPC, as users meet them."""
import json
import os
import pty
import re
import signal
import subprocess
import urllib.error

import pytest

from tests.harness.site import ROOT, send
from tests.harness.waiting import free_port

GOOD = """\
connections:
  api:
    type: rest
    url: http://127.0.0.1:1
collections:
  tickets:
    source: api
"""


@pytest.mark.parametrize("text, message", [
    (GOOD + "    watermrk: at\n", '8: collections.tickets.watermrk is not a known setting. Did you mean "watermark"?'),
    (GOOD + "    into:\n      mode: upsert\n",
     '9: collections.tickets.into.mode is "upsert", but must be one of: replace, merge, append'),
    (GOOD.replace("source: api", "source: apy"),
     '7: collections.tickets.source names no connection. Did you mean "api"?'),
    (GOOD.replace("rest", "REST"), "3: connections.api.type names no connector that is built in, or in a worker's "
                                   'connector folder. Did you mean "rest"?'),
    (GOOD + "    records: items\n",
     "8: collections.tickets.records must begin with body. Did you mean body.items?"),
    (GOOD + "    page: {next: body.next}\n", '8: collections.tickets.page.next needs "${page}" somewhere'),
    ("defaults:\n  retries: many\n" + GOOD, '2: collections.tickets.retries is "many", but must be a whole number'),
    (GOOD + "    into: {schema: tidemark}\n",
     "8: collections.tickets.into is in the schema tidemark, which is reserved"),
    (GOOD + "    key: ${env.NOT_SET}\n", "8: the variable NOT_SET is not set"),
    (GOOD + "\tkey: id\n", "8: found a tab character"),
    (GOOD + "    source: api\n", "8: collections.tickets.source is already set on line 7"),
    ("", "1: the file is empty"),
])
def test_a_mistake_in_the_file_gives_its_line_and_a_hint_and_starts_nothing(bare, text, message):
    bare.write(text)
    assert bare.run("sync", status=2).stderr.startswith(f"tidemark: tidemark.yaml:{message}")
    assert not (bare.folder / ".tidemark").exists()


@pytest.mark.parametrize("args, message", [
    (["snyc"], 'there is no command "snyc". Did you mean "sync"?'),
    (["sync", "--nope"], "Unknown option --nope"),
    (["sync", "--workers", "0"], '--workers is "0", but must be a whole number from 1 to 256'),
    (["sync", "ticket"], 'no collection matches "ticket". Did you mean "tickets"?'),
    (["sync", "-f", "gone.yaml"], "cannot read gone.yaml"),
    (["retry", "x"], "is not a run's number"),
    (["checkpoint", "set", "tickets"], "usage: tidemark checkpoint"),
    (["init"], "tidemark.yaml already exists"),
    (["check", "nope"], 'has no connection "nope"'),
    (["run", "tickets"], "has no private database"),
    (["apply"], "has no private database"),
])
def test_wrong_usage_exits_2_and_creates_nothing(bare, args, message):
    bare.write(GOOD)
    assert message in bare.run(*args, status=2).stderr
    assert not (bare.folder / ".tidemark").exists()


def test_every_command_has_help(bare):
    commands = re.findall(r"^  (\w+) ", bare.run("--help").stdout, re.M)
    assert len(commands) >= 15
    for command in commands:
        assert f"tidemark {command} [OPTION…]" in bare.run(command, "--help").stdout


@pytest.mark.parametrize("page", ["settings", "commands", "rpc", "monitoring"])
def test_the_reference_pages_are_current(bare, page):
    assert (ROOT / f"docs/{page}.md").read_text().endswith("-->\n" + bare.run("reference", page).stdout), "make docs"


def test_keygen_prints_three_different_secrets(bare):
    secrets = dict(line.split("=") for line in bare.run("keygen").stdout.split())
    assert list(secrets) == ["TIDEMARK_TOKEN", "TIDEMARK_CLUSTER_KEY", "TIDEMARK_SECRET_KEY"]
    assert len(set(secrets.values())) == 3 and all(len(secret) == 64 for secret in secrets.values())


def test_migrate_is_safe_from_several_processes_at_once(site):
    racers = [site.start("migrate") for _ in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert sorted(racer.output() for racer in racers) == \
        ["Migrated schema tidemark.\n"] + ["Schema tidemark is up to date.\n"] * 3


def test_migrate_renews_functions_and_refuses_a_history_that_it_does_not_know(site):
    site.run("migrate")
    site.database.run("DROP FUNCTION tidemark.run_start")
    site.database.run("UPDATE tidemark.migration SET checksum = '' WHERE name ~ 'run'")
    site.run("migrate")
    assert site.database.value("SELECT to_regproc('tidemark.run_start') IS NOT NULL")
    site.database.run("INSERT INTO tidemark.migration VALUES ('9999_future.sql', '')")
    newest = len(list((ROOT / "migrations").glob("*.sql")))
    assert f"schema version 9999, and Tidemark 0.1.0 has version {newest}." in site.run("migrate", status=1).stderr
    site.database.run("DELETE FROM tidemark.migration WHERE name ~ '9999'; UPDATE tidemark.migration SET checksum = ''")
    assert "0001_core.sql in the database has another checksum" in site.run("migrate", status=1).stderr


def test_an_unreachable_database_gives_one_message(bare):
    bare.write(GOOD)
    url = f"postgres://app:CANARY@127.0.0.1:{free_port()}/db"
    lines = bare.run("sync", env={"TIDEMARK_DATABASE_URL": url}, status=1).stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("tidemark: connecting to Tidemark's database: ")


def test_an_error_stays_whole_when_the_password_is_the_programs_name(bare):
    env = {"TIDEMARK_DATABASE_URL": f"postgres://app:tidemark@127.0.0.1:{free_port()}/db"}
    assert bare.run("migrate", env=env, status=1).stderr.startswith("tidemark: connecting to ")
    logged = bare.run("migrate", env={**env, "TIDEMARK_LOG_FORMAT": "json"}, status=1).stderr
    assert json.loads(logged)["message"].startswith("connecting to ")


def test_apply_shows_what_changed_and_guards_the_checkpoint(job):
    def change(*flags, **settings):
        job.write(**settings)
        return job.site.json("apply", *flags)[-1]["change"]
    assert change(query="SELECT 1 AS id, 2 AS n", key="id", watermark="id") == "added"
    assert change() == "unchanged"
    job.sync()
    assert change(retries=1) == "changed" and job.checkpoint()
    job.write(watermark="n")
    assert f"add: --reload {job.name}" in job.site.run("apply", status=2).stderr
    assert change("--reload", job.name) == "changed" and not job.checkpoint()
    assert job.target.has("copy")


def test_a_checkpoint_can_be_shown_moved_and_reset(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10)")
    run = job.sync(table="t", watermark="id")["run"]
    shown, = job.site.json("checkpoint", "show", job.name)
    assert (shown["run_id"], shown["value"]["watermark"]) == (run, {"id": 10})

    for value, read in ("id=8", 3), ("7", 4), (json.dumps({**shown["value"], "watermark": {"id": 5}}), 5):
        job.site.run("checkpoint", "set", job.name, value)
        assert job.counts() == {"read": read, "unchanged": read}
    assert 'Did you mean "id"?' in job.site.run("checkpoint", "set", job.name, "ID=1", status=2).stderr
    job.site.run("checkpoint", "reset", job.name)
    assert job.counts()["read"] == 10
    history = job.site.json("checkpoint", "history", job.name)
    assert len(history) == 9 and history[1]["value"] is None


def test_a_checkpoint_that_is_set_before_the_first_run_skips_the_past(job):
    job.write(query="SELECT generate_series(1, 10) AS id", key="id", watermark="id")
    job.site.run("apply")
    job.site.run("checkpoint", "set", job.name, "9")
    assert job.counts() == {"read": 2, "written": 2}


def test_status_and_runs_need_no_coordinator_and_check_fails_on_trouble(own_job, site):
    own_job.sync(query="SELECT 1 AS id")
    status, = site.json("status", "--check")
    assert (status["state"], status["stale"], status["target_tables"]) == ("succeeded", False, ["public.copy"])
    own_job.fails(query="SELECT 1 / n AS id FROM generate_series(0, 1) n")
    assert "division by zero" in site.run("status", "--check", status=1).stdout
    assert [line.split()[2] for line in site.run("runs", "job*").stdout.splitlines()] == ["STATE", "failed",
                                                                                          "succeeded"]


def test_check_tries_a_connection_with_or_without_a_cluster(job, bare):
    job.connections["down"] = {"type": "rest", "url": f"http://127.0.0.1:{free_port()}"}
    job.write(table="t")
    for site in job.site, bare:
        file = ["-f", job.site.folder / "tidemark.yaml"]
        assert site.run("check", "db", *file).stdout.startswith("db: ok: PostgreSQL 1")
        assert site.run("check", "api", *file).stdout == f"api: ok: GET {job.api.url} answered 200\n"
        assert "Couldn't connect" in site.run("check", "down", *file, status=1).stderr
    assert job.site.database.value("SELECT count(*) FROM tidemark.connection WHERE name = 'down'") == 0


def test_write_reads_on_past_a_long_stretch_of_blank_lines(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY)")
    job.write(table="t")
    blank_lines = (" " * 1023 + "\n") * 1100
    assert job.site.run("write", job.name, stdin=blank_lines + '{"id": 1}').stdout == "1 written, 0 refused\n"


def test_a_terminal_shows_progress_and_then_a_one_line_account(job):
    job.source.run("CREATE TABLE t AS SELECT generate_series(1, 3000) AS id")
    job.write(table="t", batch_rows=1000)
    job.site.arm("publish")
    screen, terminal = pty.openpty()
    with subprocess.Popen([job.site.program, "sync"], cwd=job.site.folder, env=job.site.env, stderr=terminal,
                          stdout=subprocess.PIPE, text=True) as sync:
        shown = b""
        while not re.search(rb"3/3 batches, 3,000 rows, [\d,]+ rows/s", shown):
            shown += os.read(screen, 4096)
        send(job.site.await_hit("publish"), signal.SIGCONT)
        assert re.fullmatch(rf"{job.name}: run \d+ succeeded in [\d.]+ s: 3,000 read, 3,000 written\n",
                            sync.stdout.read())


@pytest.mark.parametrize("body, code", [
    (b"{", -32700), (b"[]", -32600), (b'{"jsonrpc": "2.0", "id": 1, "method": "run.strat"}', -32601),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "run.get", "params": {"rn": 1}}', -32602),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "run.get", "params": {"run": 999999}}', -32000),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "config.apply", "params": {"config": {"collections": {"a": 1}}}}', -32000),
])
def test_rpc_errors_have_their_standard_codes(cluster, body, code):
    assert cluster.post(body)["error"]["code"] == code


def test_an_oversized_request_is_refused(cluster):
    with pytest.raises((urllib.error.URLError, ConnectionError)):
        cluster.post(b" " * (9 << 20))
    assert "collections" in cluster.rpc("collection.list")
