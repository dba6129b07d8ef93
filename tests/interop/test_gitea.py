"""Repositories and what is in them, from a real Gitea, whose pages are numbered and named in Link headers."""
import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, call, serving, use_example
from tests.interop.tickets import UNSCHEDULED, Tickets, start_cluster

SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[api]
MAX_RESPONSE_ITEMS = 8
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@pytest.fixture
def gitea():
    """Its address, and a token."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        settings = pathlib.Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(port=port))
        for path in [folder, settings] if user else []:
            shutil.chown(path, user)
        command = [shutil.copy(TOOLS / "gitea/bin/gitea", folder), "--work-path", folder, "--config", settings]
        options = {"user": user, "cwd": folder, "env": {"HOME": folder, "PATH": os.defpath, "USER": user or "git"}}
        subprocess.run([*command, "migrate"], check=True, **options)
        created = subprocess.check_output([*command, "admin", "user", "create", "--username=owner", "--random-password",
                                           "--email=owner@example.com", "--must-change-password=false",
                                           "--access-token"], text=True, **options)
        url = f"http://127.0.0.1:{port}"
        with serving([*command, "web"], f"{url}/api/v1/version", **options):
            yield url, created.split()[-1]


def test_every_table_follows_edits_and_deletes(site, gitea):
    url, token = gitea
    use_example(site, "gitea.yaml", url, GITEA_TOKEN=token)
    tracker = "/repos/owner/tracker"

    def api(method, path, **body):
        return call(method, f"{url}/api/v1{path}", body or None, Authorization=f"token {token}")

    def listed(path):
        return sorted((item["id"], item["body"]) for page in range(1, 5)
                      for item in api("GET", f"{tracker}/{path}limit=8&page={page}"))

    def sync(*flags):
        runs = {run["collection"]: run for run in site.json("sync", *flags)}
        assert sorted(site.database.run("SELECT id, body FROM issues")) == listed("issues?state=all&")
        assert sorted(site.database.run("SELECT id, body FROM comments")) == listed("issues/comments?")
        return runs

    def reactions():
        return sorted(site.database.run("SELECT issue_id, content FROM reactions"))

    for name in "tracker", "empty", "only-code":
        api("POST", "/user/repos", name=name, private=True)
    api("PATCH", "/repos/owner/only-code", has_issues=False, has_pull_requests=False)
    for number in range(1, 21):
        api("POST", f"{tracker}/issues", title=f"Issue {number}", body=f"Größe {number} 🌱")
        api("POST", f"{tracker}/issues/{number}/comments", body=f'It\'s "{number}"')
    api("POST", f"{tracker}/issues/2/reactions", content="heart")
    assert {name: run["rows_written"] for name, run in sync().items()} == {
        "repos": 2, "issues": 20, "comments": 20, "reactions": 1}

    api("PATCH", f"{tracker}/issues/3", body="Edited", state="closed")
    api("POST", f"{tracker}/issues/9/comments", body="Another")
    api("POST", f"{tracker}/issues/5/reactions", content="rocket")
    sync()
    assert reactions() == [(2, "heart"), (5, "rocket")]

    api("DELETE", f"{tracker}/issues/5")
    api("DELETE", "/repos/owner/empty")
    assert {name: run["rows_deleted"] for name, run in sync("--full").items()} == {
        "repos": 1, "issues": 1, "comments": 1, "reactions": 1}
    assert reactions() == [(2, "heart")]


def test_rows_become_issues_once_though_workers_are_killed(site, gitea):
    url, token = gitea
    use_example(site, "gitea-write.yaml", url, UNSCHEDULED, GITEA_TOKEN=token)

    def api(method, path, **body):
        return call(method, f"{url}/api/v1{path}", body or None, Authorization=f"token {token}")

    def issues():
        return [issue for page in range(1, 5)
                for issue in api("GET", f"/repos/owner/tracker/issues?state=all&limit=8&page={page}")]

    def read_remote():
        return [(int(issue["ref"].removeprefix("ticket-")), issue["title"], issue["body"])
                for issue in issues() if issue["ref"]]

    api("POST", "/user/repos", name="tracker", private=True)
    api("POST", "/repos/owner/tracker/issues", title="Filed by hand")
    start_cluster(site)
    tickets = Tickets(site, read_remote)
    tickets.create_edit_and_remove()

    numbers = dict(tickets.run("SELECT 'ticket-' || (key->>'id'), remote_id::int FROM tidemark_load.remote_row"))
    assert numbers == {issue["ref"]: issue["number"] for issue in issues() if issue["ref"]}

    # An issue that someone has deleted is filed again when its row changes.
    api("DELETE", f"/repos/owner/tracker/issues/{numbers['ticket-1']}")
    tickets.run("UPDATE tickets SET title = 'Back' WHERE id = 1")
    tickets.sync_under_kills(1)
    assert [issue["title"] for issue in issues() if not issue["ref"]] == ["Filed by hand"]
