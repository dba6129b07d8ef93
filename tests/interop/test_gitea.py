"""Issues and comments from a real Gitea, whose pages are numbered and named in Link headers."""
import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from tests.harness.waiting import free_port
from tests.interop.servers import TOOLS, call, serving

SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@pytest.fixture
def gitea():
    """Its API's address, and a token."""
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
        url = f"http://127.0.0.1:{port}/api/v1"
        with serving([*command, "web"], f"{url}/version", **options):
            yield url, created.split()[-1]


def test_issues_and_comments_follow_edits_and_deletes(site, gitea):
    url, token = gitea

    def api(method, path, **body):
        return call(method, url + path, body or None, Authorization=f"token {token}")

    def listed(path):
        return sorted((item["id"], item["body"]) for page in range(1, 4)
                      for item in api("GET", f"/repos/owner/tracker/{path}limit=50&page={page}"))

    def assert_copied():
        assert sorted(site.database.run("SELECT id, body FROM issues")) == listed("issues?state=all&")
        assert sorted(site.database.run("SELECT id, body FROM comments")) == listed("issues/comments?")

    api("POST", "/user/repos", name="tracker", private=True)
    for number in range(1, 36):
        api("POST", "/repos/owner/tracker/issues", title=f"Issue {number}", body=f"Größe {number} 🌱")
        api("POST", f"/repos/owner/tracker/issues/{number}/comments", body=f'It\'s "{number}"')
    query = {"state": "all", "limit": 8, "since": "${window.from}", "before": "${window.to}", "page": "${page}"}
    site.write({
        "defaults": {"source": "gitea", "key": "id", "watermark": "updated_at", "into": {"missing": "delete"}},
        "connections": {"gitea": {"type": "rest", "url": f"{url}/repos/owner/tracker",
                                  "auth": {"header": {"Authorization": f"token {token}"}}}},
        "collections": {
            "issues": {"request": {"path": "/issues", "query": query}, "page": {"url": "link.next"}},
            "comments": {"request": {"path": "/issues/comments", "query": query},
                         "page": {"count": "pages", "total": "header.x-total-count"}}}})
    assert [run["rows_written"] for run in site.json("sync")] == [35, 35]
    assert_copied()
    api("PATCH", "/repos/owner/tracker/issues/3", body="Edited", state="closed")
    api("POST", "/repos/owner/tracker/issues/9/comments", body="Another")
    site.run("sync")
    assert_copied()
    api("DELETE", "/repos/owner/tracker/issues/5")
    assert [run["rows_deleted"] for run in site.json("sync", "--full")] == [1, 1]
    assert_copied()
