"""The console with hostile text, a keyboard alone, a narrow or dark screen, and a great deal to show."""
import pytest
from selenium.webdriver.common.keys import Keys

from tests.browser.console import panel
from tests.harness.api import reply
from tests.harness.waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def apply_many(site, count):
    site.rpc("config.apply", config={"collections": {
        f"c{n:04}": {"source": "local", "query": "SELECT 1 AS id"} for n in range(count)}})


@pytest.fixture
def hostile(job):
    """Each view, with where a source's words appear in it."""
    words = MARKUP + "w" * 100
    job.api.serve([{"id": 1, "at": 1, "n": 1}, {"id": 2, "at": 2, "n": words}])
    job.sync(source="api", watermark="at", columns={"n": "int"}, max_rejected=1, key="id")
    job.site.rpc("checkpoint.set", collection=job.name, value={"watermark": {"at": words}})
    job.api.serve(reply(words.encode(), 404))
    job.fails("--full")
    return [({}, ["tbody"]), ({"run": 2}, [".callouts .bad", panel("Attempts")]),
            ({"collection": job.name}, [".callout", panel("Checkpoints"), "pre"])]


def test_text_from_a_source_stays_text(console, hostile):
    for view, places in hostile:
        console.open(**view)
        for place in places:
            console.sees(MARKUP, within=place)
        assert not console.texts("main :is(img, b)")


def test_no_view_is_wider_than_a_phone(console, hostile):
    console.resize(340, 700)
    for view, places in hostile + [({"workers": ""}, [])]:
        console.open(**view)
        console.find("tbody tr")
        for place in places:
            console.sees(MARKUP, within=place)
        assert console.script("return document.documentElement.scrollWidth") <= 340, view


def test_the_colours_follow_the_system(console):
    console.open()
    brightness = {}
    for scheme in "light", "dark":
        console.prefer(scheme)
        colour = console.script("return getComputedStyle(document.body).backgroundColor.match(/\\d+/g)")
        brightness[scheme] = sum(map(int, colour)) / 3
    assert brightness["dark"] < 50 and brightness["light"] > 200


def tab_to(console, label):
    console.sees(label)
    wait_for(lambda: console.focus().text == label or console.type(Keys.TAB))


def test_a_keyboard_is_enough_to_start_a_run_and_open_it(console, job):
    job.sync(query="SELECT 1 AS id")
    console.open()
    tab_to(console, job.name)
    console.type(Keys.ENTER)
    console.sees("Path")
    tab_to(console, "Run")
    console.type(Keys.SPACE)
    console.sees("Run 2 Succeeded")
    assert console.focus().text == "Run"
    tab_to(console, "Run 2")
    console.type(Keys.ENTER)
    console.sees("Timeline", "Batches 1 of 1")


def test_a_refresh_keeps_focus_scrolling_and_typed_text(console, site):
    apply_many(site, 40)
    console.open()
    console.find("input").send_keys("c00", Keys.LEFT)
    console.script("scrollTo(0, 200)")
    site.rpc("collection.pause", collection="c0039")
    console.sees("Paused 1")
    assert console.script("const {value, selectionStart} = document.activeElement;"
                          "return [value, selectionStart, scrollY]") == ["c00", 2, 200]

    tab_to(console, "c0002")
    site.rpc("config.apply", config={"collections": {
        "c0002": {"source": "local", "query": "SELECT 1 AS id", "stale_after": "1ms"}}})
    console.sees("Stale 1")
    assert console.texts("tbody strong")[0] == console.focus().text == "c0002"


def test_a_thousand_collections_are_counted_paged_and_searched(console, site):
    apply_many(site, 1000)
    console.open()
    console.sees("1,000 collections are not synced yet", "1–50 of 1,000")
    console.press("Next", within=".pager")
    assert console.texts("tbody strong") == [f"c{n:04}" for n in range(50, 100)]
    console.find("input").send_keys("0999")
    assert console.texts("tbody strong") == ["c0999"]


def test_ten_thousand_batches_are_all_on_the_timeline(console, site, job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10000); ANALYZE t")
    console.open(run=job.start(table="t", batch_rows=1))
    console.find(".lane")
    wait_for(lambda: site.database.value("SELECT finished_at FROM tidemark.run"), timeout=900)
    for _ in "as it was followed", "and from scratch":
        console.sees("Batches 10,000 of 10,000", "Done 10,000", "10,000 attempts", "1–10 of 10,000")
        assert console.find("path.done").size["width"] > console.find(".lane svg").size["width"] / 2
        assert console.script("return document.querySelectorAll('*').length") < 500
        console.browser.refresh()
