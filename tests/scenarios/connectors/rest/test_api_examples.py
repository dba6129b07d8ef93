"""Each vendor's file in examples/apis, against an imitation of its API whose records are edited while they are read.

The files for servers that anyone can run are tested against those, in tests/interop.
"""
import re
import time

import pytest

from tests.harness.api import reply
from tests.harness.site import ROOT
from tests.imitations import feeds, searches
from tests.imitations.service import TOKEN

SERVICES = {service.__name__.lower(): service for module in (feeds, searches) for service in vars(module).values()
            if isinstance(service, type) and hasattr(service, "copy")}
EXAMPLES = ROOT / "examples/apis"
INTEROP_TESTS = "".join(path.read_text() for path in (ROOT / "tests/interop").glob("test_*.py"))
VENDORS = sorted(path.stem for path in EXAMPLES.iterdir() if f'"{path.name}"' not in INTEROP_TESTS)


def imitate(site, api, vendor):
    """Gives the site the vendor's example, pointed at a new imitation, which is returned."""
    service = SERVICES[vendor.replace("-", "")](api.url, vendor)
    api.serve(service)
    text = (EXAMPLES / f"{vendor}.yaml").read_text()
    for old, new in service.rewrites.items():
        assert old in text
        text = text.replace(old, new)
    site.write(re.sub(r"rate: \S+", "rate: 500/s", re.sub(r"https://[\w.]+", api.url, text)))
    site.env.update({name: "me@example.com" if name.endswith("EMAIL") else TOKEN
                     for name in re.findall(r"\${env\.(\w+)}", text)})
    return service


@pytest.mark.slow_after_first
@pytest.mark.parametrize("vendor", VENDORS)
def test_the_table_ends_up_equal_to_the_source(site, api, vendor):
    service = imitate(site, api, vendor)
    site.start_coordinators(1, "--transient")
    site.start_workers()

    def sync(*flags, edits=0):
        service.edits_left = edits
        site.run("sync", *flags)
        service.edits_left = 0
        service.catch_up()
        return sorted(site.database.run(service.copy))

    def source():
        return sorted((record.id, record.name) for record in service.live())

    sync(edits=20)
    copied = sync()
    if isinstance(service, searches.Slack):  # whose edits cannot be asked for
        assert {id for id, _ in copied} >= {id for id, _ in source()}
    else:
        assert set(copied) >= set(source()) if service.needs_full_read else copied == source()
    for _ in range(9):
        service.edit()
    service.catch_up()
    sync(*["--full"] * service.needs_full_read, edits=3)
    assert {id for id, _ in sync()} >= {id for id, _ in source()}
    copied = sync(*["--full"] * service.needs_full_read)
    if service.forgets:
        assert [row for row in copied if not service.records[row[0]].is_deleted] == source()
        service.horizon = time.time() - 365 * 86400
        assert sync("--full") == copied
    else:
        assert copied == source()
    assert service.calls > max(service.throttled_at)


@pytest.mark.parametrize("vendor", ["jira", "slack"])
def test_an_expired_token_fails_the_run_though_the_status_is_200(site, api, vendor):
    service = imitate(site, api, vendor)
    service.authorization = "Authorization", "a newer token"
    assert "credentials" in site.run("sync", status=1).stderr


def test_github_waits_out_a_secondary_limit_that_has_no_header(site, api):
    github = imitate(site, api, "github")
    github.throttle = lambda: reply({"message": "You have exceeded a secondary rate limit. Please wait."}, 403)
    site.run("sync")
    assert len(site.database.run(github.copy)) == len(github.live())
    assert github.calls > max(github.throttled_at)


def test_shopify_signs_in_as_an_app_of_the_dev_dashboard(site, api):
    shopify = imitate(site, api, "shopify")
    text = re.sub(r"    auth: .*\n", "", (site.folder / "tidemark.yaml").read_text())
    site.write(re.sub(r"# (auth:|  )", r"\1", text))
    assert site.json("sync")[0]["rows_written"] == len(shopify.live())
    assert shopify.tokens == 1


@pytest.mark.slow
def test_slack_has_the_replies_of_old_messages(site, api):
    slack = imitate(site, api, "slack")
    site.run("sync")
    slack.threads = 2, 40, 41
    site.run("sync", "--full")
    slack.horizon = time.time() - 365 * 86400
    site.run("sync", "replies")
    assert sorted(site.database.run("SELECT channel, text FROM replies")) == [
        ("C0", "reply to 2"), ("C0", "reply to 40"), ("C1", "reply to 41")]


def test_graph_starts_over_when_only_the_message_says_that_its_link_is_old(site, api):
    graph = imitate(site, api, "microsoft-graph")
    site.run("sync")
    graph.deltas = 1
    graph.expiry = {"error": {"code": "Request_UnsupportedQuery",
                              "message": "DeltaLink older than 30 days is not supported."}}, 400
    assert site.json("sync")[0]["rows_read"] == len(graph.live())
