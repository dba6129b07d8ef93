"""Reading a server that we did not imitate: Django REST framework, with its own paging, auth and times."""
import datetime
import json
import subprocess
import sys
import urllib.request

import pytest

from tests.harness.site import ROOT, direct

TOKEN = "0123456789abcdef"


@pytest.fixture
def tracker(tmp_path):
    command = [sys.executable, "-m", "tests.harness.django_api", tmp_path / "tracker.db", TOKEN]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/api"
        server.terminate()


def save(url, method, days_ago, **fields):
    fields["updated_at"] = (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days_ago)).isoformat()
    headers = {"Authorization": f"Token {TOKEN}", "Content-Type": "application/json"}
    return json.load(direct.open(urllib.request.Request(url, json.dumps(fields).encode(), headers, method=method)))


def test_tickets_are_synced_and_then_only_their_changes(job, tracker):
    tickets = [save(f"{tracker}/tickets/", "POST", 40 - n, title=f"№ {n}", cost=f"{n}.10",
                    labels=[n]) for n in range(30)]
    job.connections["api"] = {"type": "rest", "url": tracker, "auth": {"header": {"Authorization": "Token wrong"}}}
    start = datetime.date.today() - datetime.timedelta(45)
    job.write(source="api",
              request={"path": "/tickets/", "query": {"since": "${window.from}", "until": "${window.to}"}},
              records="body.results", page={"url": "body.next"}, key="id", watermark="updated_at",
              window={"start": str(start), "step": "10d"})
    assert job.fails().endswith('Check the connection\'s auth. It began: {"detail":"Invalid token."}')

    job.connections["api"]["auth"]["header"]["Authorization"] = f"Token {TOKEN}"
    assert job.sync()["batches"] == 5
    assert job.target.column("SELECT to_json(copy) FROM copy ORDER BY id") == tickets

    tickets[3] = save(f"{tracker}/tickets/4/", "PATCH", 0, cost=None)
    tickets.append(save(f"{tracker}/tickets/", "POST", 0, title="new"))
    assert job.counts() == {"read": 3, "written": 2, "unchanged": 1}
    assert job.target.column("SELECT to_json(copy) FROM copy ORDER BY id") == tickets
