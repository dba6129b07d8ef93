"""Connectors that users write."""
import json
import re
import subprocess

import pytest

from tests.harness.connectors import FIXTURES, await_connector, install, shelf, shell
from tests.harness.site import ROOT, process_state
from tests.harness.waiting import free_port, wait_for

ROW, DONE = """echo '{"row": {"id": 1}}'""", """echo '{"done": {}}'"""


@pytest.mark.slow_after_first
@pytest.mark.parametrize("language", ["c", "python", "js"])
def test_a_new_connector_builds_passes_and_syncs_as_it_stands(site, language):
    site.env["PATH"] = "/usr/bin"
    site.run("connector", "new", "mine", "--lang", language)
    if language == "c":
        subprocess.run(["make", "-s", "-C", site.connectors, "CFLAGS=-Wall -Werror"], check=True)
    assert re.search(r"mine +0.1.0 +read batches checkpoint", site.run("connector", "list").stdout)
    assert re.search(r"items +integer +100 +low", site.run("connector", "describe", "mine").stdout)
    site.run("connector", "test", "mine")
    assert [site.json("sync")[0]["rows_read"] for _ in range(2)] == [100, 0]
    assert site.database.value("SELECT name FROM mine_items WHERE id = 99") == "item 99"


@pytest.mark.slow
def test_the_tutorial_runs(site):
    port = free_port()
    page = (ROOT / "docs/connector-tutorial.md").read_text().replace("8750", str(port))
    env = {**site.env, "PATH": f"{site.program.parent}:/usr/bin"}
    with subprocess.Popen(["/usr/bin/python3", ROOT / "examples/todos/server.py", str(port)]) as server:
        try:
            for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
                if language != "sh":
                    (site.folder / {"yaml": "tidemark.yaml"}.get(language, "connectors/todos.connector.py")) \
                        .write_text(text)
                    continue
                said = subprocess.run(["sh", "-ec", text], cwd=site.folder, env=env, capture_output=True, text=True)
                assert said.returncode == 0, said.stdout + said.stderr
        finally:
            server.kill()
    assert re.search(r"resume +passed", said.stdout) and "/Ada/Work/Call" in said.stdout
    assert site.database.run("SELECT rows_read, batches FROM tidemark.run ORDER BY id") == [(13, 7), (0, 7)]


@pytest.mark.slow
def test_a_library_built_outside_reads_on_three_workers_merges_and_survives_a_retry(own_job, tmp_path):
    job, site = own_job, own_job.site
    subprocess.run(["make", "-s", "-o", "build/tidemark", "install", f"PREFIX={tmp_path}/usr"], cwd=ROOT, check=True)
    subprocess.run(f"cp {FIXTURES}/squares.c . && cc -shared -fPIC $(pkg-config --cflags tidemark) squares.c "
                   "-o connectors/squares.so", shell=True, check=True, cwd=tmp_path,
                   env={"PATH": "/usr/bin", "PKG_CONFIG_PATH": f"{tmp_path}/usr/share/pkgconfig"})
    site.start_coordinators()
    site.start_workers(3, slots=1)
    site.start("worker", "--coordinator", site.coordinators[0].worker_address).await_output("joined")
    (tmp_path / "crash").touch()
    job.connections["own"] = {"type": "squares", "crash": str(tmp_path / "crash")}
    results = job.results(job.sync(source="own", retries=1)["run"], "worker, attempt")
    assert len({worker for worker, _ in results}) == 3 and sorted(attempt for _, attempt in results) == [1] * 5 + [2]
    job.sync()
    assert job.checkpoint() == {"state.count": 120, "state.sum": sum(n * n for n in range(120))}
    assert job.target.column("SELECT n FROM copy ORDER BY n") == list(range(120))
    assert "it answered" in site.run("check", "own").stdout


def test_an_arrow_stream_arrives_exactly_or_not_at_all(job):
    subprocess.run(f"cc -shared -fPIC -I. -Iworker/connectors/external $(pkg-config --cflags glib-2.0) "
                   f"{FIXTURES}/arrows.c -o {job.site.folder}/arrows.so && "
                   f"mv {job.site.folder}/arrows.so {job.site.connectors}",
                   shell=True, check=True, cwd=ROOT)
    await_connector(job.site, "arrows")
    job.connections["own"] = {"type": "arrows"}
    assert "the disk has gone" in job.fails(source="own", breaks="yes")
    job.sync(breaks=None)
    assert list(job.target.types("copy").values()) == \
        ["numeric", "numeric", "text", "timestamp with time zone", "date", "numeric", "boolean"]
    assert job.target.contents("copy") == [
        '(18446744073709551615,-9.22337203685477580701,"""é\n\\\\","1969-12-31 23:59:59.9985+00",2024-01-31,'
        '0.30000000000000004,t)', '(2,,"",,1969-12-31,0.1,f)']


@pytest.mark.slow_after_first
@pytest.mark.parametrize("body, message", [
    (f"{ROW}; echo last words >&2; kill -SEGV $$",
     "it died (Segmentation fault). Its standard error ended: last words"),
    (f"{ROW}; echo stuck >&2; sleep 60", "it wrote nothing for 2s. If it needs longer, raise silence. Its standard"),
    (f"{ROW}; yes noise >&2", "it wrote nothing for 2s"),
    ("yes debugging", "no message of read: debugging"),
    ("tr '\\0' x </dev/zero", "a line over the limit of 64 MiB"),
    ("""yes '{"notice": "x"}'""", "limit of 10000 notices"),
    (ROW, "it exited before it said that read was done"),
    (f"{ROW}; {DONE}; exit 1", "exited with status 1"),
    ("""echo '{"done": {"rows": [{"id": 1}]}}'""", 'its done has "rows"'),
    ("""printf '{"error": {"class": "data", "message": "caf\\351"}}'""", "caf"),
    ("""printf '{"reject": {"row": 1, "reason": "caf\\351"}}'""", "caf"),
    (f"{DONE}; {ROW}", "it wrote more after done"),
    ("""echo '{"error": {"class": "auth", "message": "bad pin-CANARY"}}'""", "bad ***"),
])
def test_a_connector_that_misbehaves_never_passes_for_a_complete_read(job, body, message):
    install(job, shell(body, connection=[{"name": "pin", "secret": True}]), pin="pin-CANARY",
            silence="2s" if "nothing" in message else "1m")
    assert message in job.fails()


@pytest.mark.parametrize("name", ["outlet", "partner", "twin"])
def test_a_setting_may_have_a_name_that_tidemark_uses_for_other_collections(job, name):
    install(job, shell(f"{ROW}; {DONE}", collection=[{"name": name, "type": "integer"}]))
    assert job.counts(**{name: 7}) == {"read": 1, "written": 1}


def test_what_a_hung_connector_has_started_ends_with_it(job):
    note = job.site.files / f"{job.name}.pid"
    install(job, shell(f"sleep 100 & echo $! >{note}; wait"), silence="1s")
    job.fails()
    wait_for(lambda: not process_state(int(note.read_text())), 10)


def test_it_gets_its_own_settings_on_its_input_and_nothing_of_tidemarks(job):
    install(job, shell(f"""echo "{{\\"row\\": $request}}"; env | grep -q CANARY || [ $# != 0 ] || {DONE}""",
                       connection=[{"name": "pin", "secret": True}, {"name": "wait", "type": "duration"}]),
            pin="pin-CANARY", wait="2s")
    job.sync(webhook="http://127.0.0.1:9/CANARY")
    assert job.target.run("SELECT connection, collection FROM copy") == [({"pin": "pin-CANARY", "wait": 2000}, {})]


def test_apply_holds_settings_and_needs_against_the_description(job):
    install(job, shelf("read"), path="x")
    for settings, message in [({"sise": 1}, 'Did you mean "size"?'), ({"size": "many"}, "must be a whole number"),
                              ({"watermark": "at"}, "watermark needs the capability watermark"),
                              ({"tables": "*"}, "tables needs the capability discover")]:
        assert message in job.fails(**settings, status=2)
        job.write(**dict.fromkeys(settings))
    assert "error" in job.site.post(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "config.apply", "params": {
        "config": {"connections": {"c": {"type": job.name}}}}}).encode())


@pytest.mark.parametrize("script, message", [
    (shell("", ["reed"]), 'capabilities has "reed", which is none. Did you mean "read"?'),
    (shell("", protocol=2), "protocol is \"2\""),
    (shell("", collection=[{"name": "key"}]), "a setting of Tidemark's own"),
], ids=["capability", "protocol", "setting"])
def test_a_description_that_is_wrong_says_how(bare, script, message):
    bare.install(script, "odd.connector")
    bare.write({"connections": {"c": {"type": "odd"}}})
    assert message in bare.run("apply", status=2).stderr


def test_a_throttled_read_keeps_its_rows_and_a_rejected_row_is_a_dead_letter(job):
    install(job, shell(f"""case $request in *'"batch":null'*) {ROW}
        echo '{{"error": {{"class": "rate_limited", "wait_ms": 100, "remainder": 2}}}}';;
        *) echo '{{"reject": {{"row": "2;x", "reason": "no comma"}}}}'; {DONE};; esac"""))
    assert job.counts(max_rejected=1) == {"read": 2, "written": 1, "rejected": 1}
    assert "no comma" in job.target.value("SELECT reason FROM tidemark_load.dead_letter WHERE record = '\"2;x\"'")


def test_a_checkpoint_is_encrypted_and_deletes_and_declared_types_apply(job, tmp_path):
    items = [{"id": n, "folder": "ab"[n % 2], "at": n, "day": "2024-01-31"} for n in range(4)]
    (path := tmp_path / "items.json").write_text(json.dumps(items))
    install(job, shelf("read batches checkpoint deletes discover"), path=str(path))
    job.sync()
    path.write_text(json.dumps([*items[1:], {**items[0], "at": 9, "gone": True}]))
    assert job.counts() == {"read": 1, "written": 1, "deleted": 1}
    assert list(job.checkpoint()["state.next"]) == ["sealed"]
    assert job.target.types("copy")["day"] == "date"
    assert "ignores the folder's id" in job.fails(flaw="ignores folder")


def test_a_watermark_has_a_lookback_and_never_passes_the_start_of_its_run(job):
    install(job, shell(f"""
        echo "{{\\"row\\": {{\\"id\\": 1, \\"at\\": \\"2099-01-01T00:00:00Z\\", \\"asked\\": $request}}}}"
                           {DONE}""", ["read", "watermark"]))
    job.sync(watermark="at", key="id")
    job.sync()
    assert job.target.value("SELECT now() - (asked->'since'->>'at')::timestamptz BETWEEN '10 min' AND '12 min' "
                            "FROM copy")


def test_a_subscription_is_made_renewed_and_undone(job, tmp_path):
    (path := tmp_path / "items.json").write_text("[]")
    install(job, shelf("read subscribe"), path=str(path))

    def await_call(hook):
        log = tmp_path / "items.json.log"
        return wait_for(lambda: log.exists() and [call for call in map(json.loads, log.open()) if call["hook"] == hook])

    job.write(schedule="on_arrival", arrival_secret="0123456789-CANARY", arrival_url="https://example.com/hooks/x")
    job.site.run("apply")
    assert await_call("subscribe")[0]["secret"] == "0123456789-CANARY"
    assert await_call("renew")[0]["subscription"] == {"id": 7}
    job.write(schedule=None, arrival_url=None)
    job.site.run("apply")
    assert await_call("unsubscribe")[0]["subscription"] == {"id": 7} and len(await_call("subscribe")) == 1


def test_check_of_a_collection_tries_a_read(job, tmp_path):
    path = tmp_path / "items.json"
    install(job, shelf("read batches checkpoint discover"), path=str(path))
    job.write()
    path.write_text(json.dumps([{"id": 1, "folder": "a", "at": 1, "day": "2024-01-31"}]))
    assert "a trial read gave a row" in job.site.run("check", job.name).stdout
    path.write_text("[]")
    assert "gave no row" in job.site.run("check", job.name).stdout
    path.write_text("[1]")
    assert "TypeError" in job.site.run("check", job.name, status=1).stderr
