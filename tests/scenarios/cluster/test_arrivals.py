"""`schedule: on_arrival`."""
import hmac
import urllib.error
import urllib.request

import pytest

from tests.harness.site import direct
from tests.harness.waiting import wait_for

SECRET = "a-secret-for-hooks-CANARY"


@pytest.fixture
def job(own_job):
    own_job.site.start_coordinators()
    own_job.site.start_workers()
    return own_job


def await_rows(job, count):
    wait_for(lambda: job.target.has("copy") and len(job.target.contents("copy")) == count)


def count_runs_at_rest(job):
    """Once the source has been looked at three more times."""
    looks = set()
    wait_for(lambda: looks.add(job.site.database.value("SELECT peek_at FROM tidemark.schedule")) or len(looks) > 6)
    return job.site.database.value("SELECT count(*) FROM tidemark.run")


def test_files_start_runs_a_burst_few_and_an_idle_folder_none(job, inbox):
    job.write(schedule="on_arrival")
    job.site.run("apply")
    assert count_runs_at_rest(job) == 0
    for n in range(50):
        (inbox / f"{n}.csv").write_text(f"id\n{n}\n")
    await_rows(job, 50)
    assert count_runs_at_rest(job) == count_runs_at_rest(job) <= 3


def test_a_message_starts_a_run(job, kafka):
    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    job.write(source="bus", topic="events", schedule="on_arrival")
    job.site.run("apply")
    for count in 1, 2:
        kafka.send({"n": count})
        await_rows(job, count)
    assert count_runs_at_rest(job) == count_runs_at_rest(job) <= 3


def test_only_a_signed_webhook_starts_a_run(job):
    def post(name=job.name, **headers):
        try:
            return direct.open(urllib.request.Request(f"{job.site.coordinators[0].url}/hooks/{name}", b"news",
                                                      headers)).status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    def signed(body):
        return {"X-Hub-Signature-256": "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()}

    job.api.serve([{"id": 1}])
    job.write(source="api", schedule="on_arrival", arrival_secret=SECRET)
    job.site.run("apply")
    await_rows(job, 1)
    assert post() == post(**signed(b"other")) == post("unknown", **signed(b"news")) == 401
    for count, headers in (2, signed(b"news")), (3, {"Authorization": f"Bearer {SECRET}"}):
        job.api.serve([{"id": n} for n in range(count)])
        assert post(**headers) == 202
        await_rows(job, count)
    assert job.site.database.value("SELECT count(*) FROM tidemark.run") == 3
