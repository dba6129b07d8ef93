"""Signing in, losing the coordinator, and what is served with no token."""
import os
import pty
import re
import subprocess
import urllib.error

import pytest
from selenium.webdriver.common.keys import Keys

from tests.browser.console import TOKEN, Console
from tests.harness.site import direct
from tests.harness.waiting import free_port, wait_for


def test_a_link_signs_in_and_its_token_stays_only_in_the_tab(console, site):
    console.open()
    console.sees("No collections yet")
    console.browser.refresh()
    console.sees("No collections yet")
    history = console.browser.execute_cdp_cmd("Page.getNavigationHistory", {})["entries"]
    assert TOKEN not in "".join(entry["url"] for entry in history) + site.logs()
    assert console.script("return [sessionStorage.length, localStorage.length, document.cookie]") == [1, 0, ""]
    console.press("Sign out", within="#bar")
    console.sees("Sign in")
    assert console.script("return sessionStorage.length") == 0


@pytest.mark.parametrize("wrong", ["wrong", "wr€ng"])
def test_the_form_says_that_a_token_is_wrong_and_then_opens_the_view_that_was_asked_for(console, wrong):
    console.visit("/workers")
    console.sees("Sign in")
    console.type(wrong, Keys.ENTER)
    console.sees("The coordinator refused that token.")
    console.type(TOKEN, Keys.ENTER)
    console.sees("No worker is connected")


def test_what_was_shown_stays_while_the_coordinator_is_away_and_catches_up_after(console, site):
    site.rpc("config.apply", config={"collections": {"orders": {"source": "local", "query": "SELECT 1"}}})
    console.open()
    console.sees("1 collection is not synced yet", "No worker is connected.")
    site.coordinators[0].terminate()
    console.sees("The coordinator does not answer.", "out of date", within="#trouble")
    console.press("Run")
    console.sees("does not answer", within="#notice")
    site.restart_coordinator(0)
    site.rpc("collection.pause", collection="orders")
    console.sees("Paused", within="tbody")
    assert console.text("#trouble") == ""


def test_files_are_served_with_their_types_under_a_strict_policy(site):
    coordinator, = site.start_coordinators()
    for path, kind in {"/": "text/html", "/console/main.js": "text/javascript", "/console/theme.css": "text/css",
                       "/console/icon.svg": "image/svg+xml"}.items():
        headers = direct.open(coordinator.url + path).headers
        assert (headers.get_content_type(), headers["X-Content-Type-Options"]) == (kind, "nosniff")
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    for path in "/console/missing.js", "/console/../console.c":
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(coordinator.url + path)


def test_up_prints_a_link_that_signs_in_on_a_terminal(browser, site):
    site.write({"collections": {"orders": {"source": "local", "query": "SELECT 1 AS id"}}})
    ours, theirs = pty.openpty()
    up = subprocess.Popen([site.program, "up", "--listen", f"127.0.0.1:{free_port()}"], cwd=site.folder, stderr=theirs,
                          env=site.environment({"TIDEMARK_TOKEN": "needs+escaping/&#=0123456789"}))
    os.close(theirs)
    with open(ours) as terminal, Console(browser, site) as console:
        try:
            browser.get(wait_for(lambda: re.match(r"Open the console: (\S+)", terminal.readline()))[1])
            console.sees("Nothing is failing or stale", "2 workers")
        finally:
            up.terminate()
            up.wait(60)


@pytest.mark.parametrize("given", [TOKEN, None], ids=["given", "generated"])
def test_up_keeps_the_token_out_of_a_log_and_says_where_it_is(site, given):
    site.write({"collections": {"orders": {"source": "local", "query": "SELECT 1 AS id"}}})
    up = site.start("up", "--listen", f"127.0.0.1:{free_port()}", env={"TIDEMARK_TOKEN": given})
    place = up.await_output(r"Open the console: \S+ and sign in with the token in (\S+)\n")[1]
    token = site.env[place] if given else (site.folder / place).read_text().strip()
    assert token not in up.output()
