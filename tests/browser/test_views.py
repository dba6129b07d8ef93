"""What each view shows, and what its buttons do."""
import threading

from selenium.webdriver import ActionChains

from tests.browser.console import panel
from tests.harness.api import reply
from tests.harness.waiting import wait_for
from tests.harness.windows import FOUR_WINDOWS, Gate, one_row

ONE_ROW = {"source": "local", "query": "SELECT 1 AS id"}


def test_the_overview_puts_trouble_first_and_filters(console, site, job):
    job.others = {"fine": ONE_ROW, "old": {**ONE_ROW, "stale_after": "1ms"},
                  "wrecked": {**ONE_ROW, "query": "SELECT 1 / 0"}}
    job.write(query="SELECT 1 AS id")
    site.run("sync", status=1)
    console.open()
    console.sees("1 collection is failing, and 1 is stale", "division by zero")
    assert console.texts(".tile") == ["Failing 1", "Stale 1", "Running 0", "Paused 0", "Healthy 2"]
    assert console.texts("tbody strong") == ["wrecked", "old", "fine", job.name]
    assert console.find("tbody .strip").get_attribute("aria-label") == "1 of the last 1 failed"
    console.press("Healthy\n2")
    assert console.texts("tbody strong") == ["fine", job.name]
    console.find("input").send_keys("COPY")
    assert console.texts("tbody strong") == [job.name]
    console.find("input").send_keys("cat")
    console.sees("No collection matches")


def test_a_collection_shows_its_path_runs_and_exact_checkpoints(console, site, job):
    job.source.run("CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t VALUES (9007199254740993)")
    job.others = {"totals": ONE_ROW}
    job.write(table="t", watermark="id", then=["totals"], stale_after="90m", into={"condition": "id > 0"})
    site.run("apply")
    console.open()
    console.press(job.name)
    console.sees("It has never run", "No checkpoint", "No dead letters", "Stale after 1 h 30 min")
    assert console.texts(".path li") == [
        "Source · postgres db table t", "Reads By watermark watermark id",
        "Target · postgres warehouse public.copy after condition", "Then runs totals"]
    console.press("Run")
    console.sees("id 9007199254740993 Run 1", within=panel("Checkpoints"))
    site.rpc("checkpoint.reset", collection=job.name)
    console.sees("Reset, so that the next run reads everything An operator", "Run 1 Succeeded")
    console.find(".chart a").click()
    console.sees("public.copy 1 1 0 0 0 0 0", within=panel("Rows"))


def test_dead_letters_keep_every_digit_and_are_replayed(console, job):
    job.target.run("CREATE TABLE copy (id int CONSTRAINT small CHECK (id < 2), amount numeric)")
    job.sync(query="SELECT generate_series(1, 2) AS id, 12345678901234567890.1234567890 AS amount", max_rejected=1)
    console.open(collection=job.name)
    console.sees("small", "12345678901234567890.1234567890", within=panel("Dead letters"))
    job.target.run("ALTER TABLE copy DROP CONSTRAINT small")
    console.press("Replay")
    console.sees("No dead letters")
    assert job.target.column("SELECT id FROM copy ORDER BY id") == [1, 2]


def test_pause_and_resume(console, site, job):
    job.sync(query="SELECT 1 AS id", schedule="0 0 29 2 *")
    console.open(collection=job.name)
    for label, badge, paused in ("Pause", "Paused", True), ("Resume", "Healthy", False):
        console.press(label)
        console.sees(badge, within=".title")
        assert site.database.value("SELECT paused FROM tidemark.status") == paused


def test_a_run_is_followed_live_then_cancelled_and_retried(console, site, job):
    gate = Gate(job.api)
    job.write(**FOUR_WINDOWS)
    site.run("apply")
    console.open()
    console.press("Run")
    console.press("Run 1", within="#notice")
    console.sees("Batches 0 of 4", "Reading 4", "Step Read")
    gate.let_through(1)
    console.sees("Batches 1 of 4", "Done 1 Reading 3")
    console.press("Cancel")
    console.sees("Cancelled", "Done 1 Interrupted 3")
    gate.let_through()
    console.press("Retry")
    console.sees("Succeeded", "Batches 4 of 4", "Done 1 Done on retry 3 Interrupted 3")
    assert job.target.value("SELECT count(*) FROM copy") == 4 and not console.texts(".buttons button")


def test_the_timeline_shows_workers_failures_and_throttling(console, site, job):
    site.start_workers()
    together = threading.Barrier(4)
    setbacks = [reply(b"out of order", 500), reply(b"", 429, {"Retry-After": 86400})]

    def answer(request):
        turn = together.wait(60)
        return setbacks[turn] if turn < len(setbacks) else one_row(request)
    job.api.serve(answer)
    console.open(run=job.start(**FOUR_WINDOWS, retries=1))
    console.sees("It is throttled. It goes on in 23 h.", "Done 2 Throttled 1 Failed 1")
    assert sorted(console.texts(".lane code")) == sorted(worker["worker"] for worker in site.json("workers"))
    assert console.find(".pause").size["width"] > 0

    job.api.serve(one_row)
    job.connections["api"]["concurrency"] = 7  # new settings end the pause
    job.write()
    site.run("apply")
    console.sees("Succeeded", "Done 2 Done on retry 2 Throttled 1 Failed 1")
    ActionChains(console.browser).move_to_element(console.find("path.bad")).perform()
    console.sees("attempt 1 · failed", "out of order", within="figcaption")
    console.find("[type=checkbox]").click()
    assert sorted(console.texts(f"{panel('Attempts')} .badge")) == ["Failed", "Throttled"]


def test_only_the_latest_run_can_be_retried_and_a_refusal_is_explained(console, site, job):
    job.api.serve(reply(b"no such thing", 404))
    job.fails(source="api")
    job.fails()
    console.open(run=1)
    console.sees("It failed.", "no such thing")
    assert not console.texts(".buttons button")
    job.write(key="id")
    site.run("apply", "--reload", job.name)
    console.press(job.name)
    console.press("Retry")
    console.sees("Run 2 cannot be retried: its collection has changed", within="#notice")
    console.press("Dismiss", within="#notice")
    assert console.text("#notice") == ""


def test_workers_come_work_and_go(console, site, own_job):
    console.open()
    console.press("Workers", within="#bar")
    console.sees("No worker is connected")
    worker, = site.start_workers(slots=6)
    gate = Gate(own_job.api)
    run = own_job.start(**FOUR_WINDOWS)
    console.sees(f"-{worker.pid}-", "Serving 4 of 6")
    gate.let_through()
    site.await_run(run)
    console.sees("0 of 6")
    worker.terminate()
    console.sees("No worker is connected")
    console.open(collection=own_job.name)
    console.sees("no worker is connected to read them", within=panel("Dead letters"))


def test_what_is_not_there_is_said_so(console):
    console.open(run=7)
    console.sees("There is no run 7.")
    console.open(collection="a b")
    console.sees('There is no collection "a b".')
    console.press("Go to the overview")
    wait_for(lambda: console.browser.title == "Overview · Tidemark")


def test_a_verification_shows_its_outcome(console, site, job):
    job.sync(query="SELECT 1 AS id", key="id")
    job.target.run("UPDATE copy SET id = 2")
    console.open(run=site.json("verify", job.name, status=1)[0]["run"])
    console.sees("public.copy differs from its source. 1 missing, 1 extra", "Verify")


def test_a_table_set_is_one_row_with_its_tables_on_its_page(console, site, job):
    for number in range(17):
        job.source.run(f"CREATE TABLE t{number:02} AS SELECT 0 AS n")
    job.sync(tables=["public.*"], watermark="xmin", land="each")
    job.target.run("ALTER TABLE t16 ADD CONSTRAINT zero CHECK (n = 0)")
    job.source.run("UPDATE t16 SET n = 1; DROP TABLE t15")
    site.run("sync", status=1)

    console.open()
    console.sees("1 collection is failing", "16 tables in warehouse")
    assert console.texts("tbody strong") == [job.name]
    console.press(job.name)
    console.sees("1–15 of 17", within=panel("Tables"))
    failing, gone, healthy = console.rows("Tables")[:3]
    assert "t16" in failing and "zero" in failing and "Gone" in gone and "Healthy" in healthy

    console.find("input").send_keys("t03")
    wait_for(lambda: len(console.rows("Tables")) == 1)
    console.press(f"{job.name}.t03")
    console.sees("Run 1 Succeeded", within=panel("Runs"))
    assert console.texts(".trail a") == ["Overview", job.name]

    console.visit("/run=2")
    console.sees("Tables 16, with 15 unchanged")
    job.target.run("DELETE FROM t01")
    console.visit(f"/run={site.rpc('collection.verify', collection=job.name)['run']}")
    console.sees("Compared 16 tables.", "public.t01 differs from its source. 1 missing")
