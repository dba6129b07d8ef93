"""Reading an API: paging, and that an error is never taken for the end of the data.

Each way of paging is tried here once. tests/unit/worker/connectors/rest/pager.c has the cases.
"""
import gzip
import itertools
import json

import pytest

from tests.harness.api import PAGED, Api, page_of, reply
from tests.harness.waiting import free_port

RECORDS = [{"id": n} for n in range(35)]


def ids(job):
    return job.target.column("SELECT id FROM copy ORDER BY id")


def test_pages_follow_a_token_that_is_escaped_for_its_place(job):
    token = "a b&c=d/é+%41"
    job.api.serve(lambda r: {"items": [{"id": 2}]} if "after" in r.query else {"items": [{"id": 1}], "next": token})
    job.connections["api"]["url"] += "/v1/?version=2"
    job.sync(**PAGED)
    assert ids(job) == [1, 2]
    assert [(r.path, r.query) for r in job.api.requests] == \
        [("/v1/items", {"version": "2"}), ("/v1/items", {"version": "2", "after": token})]


@pytest.mark.parametrize("page, dress", [
    ({"url": 'body["@odata.nextLink"]'}, lambda next, base: ({"@odata.nextLink": f"{base}/items?after={next}"}, {})),
    ({"url": "body.links[0].href"}, lambda next, base: ({"links": [{"href": f"?after={next}"}]}, {})),
    ({"url": "link.next"}, lambda next, base: ({}, {"Link": f'</x>; rel="prev", </items?after={next}>; rel="next"'})),
    ({"next": "header.x-next"}, lambda next, base: ({}, {"X-Next": next})),
], ids=["absolute", "relative", "link", "header"])
def test_the_way_to_the_next_page_may_be_anywhere(job, page, dress):
    def answer(request):
        found = page_of(RECORDS, request)
        body, headers = dress(found["next"], job.api.url) if found["next"] else ({}, {})
        return reply({**body, "items": found["items"]}, headers=headers)
    job.api.serve(answer)
    job.sync(**{**PAGED, "page": page})
    assert ids(job) == list(range(35))


def test_pages_follow_the_last_record_until_one_is_empty(job):
    job.api.serve(lambda r: {"items": [x for x in RECORDS if x["id"] > int(r.query.get("after", -1))][:10]})
    job.sync(**{**PAGED, "page": {"next": "last.id"}})
    assert ids(job) == list(range(35))


def test_a_token_that_never_advances_fails_unless_a_flag_ends_the_pages(job):
    job.api.serve(lambda r: {"items": [{"id": len(r.query)}], "next": "t9", "more": not r.query})
    assert "the pages repeat, and would never end" in job.fails(**PAGED)
    assert len(job.api.requests) == 2
    job.sync(page={"next": "body.next", "more": "body.more"})
    assert ids(job) == [0, 1]


def test_ending_short_of_a_declared_total_fails(job):
    def answer(request):
        if request.query.get("after") == "start":
            request.query["after"] = "t0"
        return {**(page_of(RECORDS, request) if request.query else {"items": RECORDS[:10]}), "total": 35}
    job.api.serve(answer)
    page = {"next": "body.next", "total": "body.total"}
    assert "ended after 10 of the 35 records" in job.fails(**{**PAGED, "page": page})
    assert job.counts(page={**page, "first": "start"})["written"] == 35


def test_a_total_that_no_setting_names_is_heeded_unless_hints_are_off(job):
    job.api.serve(reply({"items": RECORDS}, headers={"X-Total-Count": 36}))
    assert "35 of the 36 records that header.x-total-count declares" in job.fails(**PAGED)
    assert job.counts(page={"next": "body.next", "hints": False})["written"] == 35


@pytest.mark.parametrize("status, rules", [(204, []), (404, []), (400, [{"status": 400, "do": "skip"}])])
def test_a_status_ends_counted_pages(job, status, rules):
    job.api.serve(lambda r: {"items": [{"id": int(r.query["after"])}]} if r.query["after"] < "3" else
                  reply(b"", status))
    job.sync(**{**PAGED, "page": {"count": "pages"}}, responses=rules)
    assert ids(job) == [1, 2]


def serve_numbered(job, is_missing):
    """Each page has one record, unless `is_missing` says so for its number and the number of the request."""
    def answer(request):
        page = int(request.query["after"])
        return reply(b"", 404) if is_missing(page, len(job.api.requests)) else {"items": [{"id": page}]}
    job.api.serve(answer)
    job.write(**{**PAGED, "page": {"count": "pages"}})


@pytest.mark.parametrize("is_missing", [lambda page, call: page == 2 or page > 3, lambda page, call: call > 1],
                         ids=["hole", "outage"])
def test_a_404_in_the_middle_of_counted_pages_fails(job, is_missing):
    serve_numbered(job, is_missing)
    assert "HTTP 404" in job.fails()


def test_a_passing_404_for_the_last_page_does_not_lose_it(job):
    serve_numbered(job, lambda page, call: call == 2 or page > 2)
    job.sync()
    assert ids(job) == [1, 2]


def test_a_misspelt_or_missing_page_setting_does_not_load_page_one_alone(job):
    job.api.serve(lambda request: page_of(RECORDS, request))
    assert "the first has a value at body.next" in job.fails(**{**PAGED, "page": {"next": "body.nxt"}}, status=2)
    job.api.serve(reply({"items": []}, headers={"Link": "</2>; rel=next"}))
    assert "the first has a value at link.next" in job.fails(request={}, page=None, status=2)


@pytest.mark.parametrize("auth, header, value", [
    ({"bearer": "s3cret"}, "Authorization", "Bearer s3cret"),
    ({"header": {"X-Api-Key": "s3cret"}}, "X-Api-Key", "s3cret"),
    ({"header": {"name": "X-Api-Key", "value": "s3cret"}}, "X-Api-Key", "s3cret"),
])
def test_credentials_go_with_every_request(job, auth, header, value):
    job.api.serve(lambda request: page_of(RECORDS, request))
    job.connections["api"]["auth"] = auth
    job.sync(**PAGED)
    assert [request.headers[header] for request in job.api.requests] == [value] * 4


def test_redirects_and_links_are_followed_only_within_the_origin(job):
    job.api.serve(lambda r: {"items": RECORDS} if r.path == "/moved" else reply(b"", 301, {"Location": "/moved"}))
    job.sync(**PAGED)
    with Api() as other:
        job.api.serve(reply(b"", 302, {"Location": other.url}))
        assert f"leads on to {other.url}/, another origin" in job.fails()
        job.api.serve(lambda r: {"items": RECORDS[9:]} if r.target == "/b?c=d" else
                      {"items": RECORDS[:9], "next": f"{other.url}/b?c=d"})
        job.sync(page={"url": "body.next"})
        assert ids(job) == list(range(35))
        assert other.requests == []


WHOLE = json.dumps({"items": RECORDS[10:]}).encode()


@pytest.mark.slow_after_first
@pytest.mark.parametrize("second_page, cause", [
    (reply(b"<html><body>Down for maintenance</body></html>"), "not valid JSON"),
    (reply(b""), "the answer is empty"),
    (reply(WHOLE[:40]), "the JSON is cut off"),
    (reply(WHOLE[:-1]), "the JSON is cut off"),
    (reply(WHOLE + b"<b>Warning</b>"), "not valid JSON"),
    (reply(gzip.compress(WHOLE)[:50], headers={"Content-Encoding": "gzip"}), "cut off"),
    (reply(WHOLE[:40], headers={"Content-Length": len(WHOLE), "Connection": "close"}), "bytes remaining"),
    (reply({"problem": "quota"}), 'no list where the setting records points. It began: {"problem": "quota"}'),
    (reply({"items": None, "error": "quota"}), "the answer seems to be an error message"),
    (reply({"items": [1]}), "record 11 is not an object"),
    (reply(b"[" * 1000), "nested more than 200 deep"),
    (reply({"ok": False, "items": RECORDS[10:12]}), "says at body.ok that it has failed"),
    (reply({"items": []}, 401), "HTTP 401, so the credentials were refused"),
    (reply({"items": []}, 404), "HTTP 404"),
    (reply({"items": []}, 503), "HTTP 503"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_page_fails_the_run_and_changes_nothing(job, second_page, cause):
    job.api.serve({"items": [{"id": 99, "n": 1}]})
    job.sync(**PAGED, key="id")
    job.api.serve(lambda request: second_page if request.query else page_of(RECORDS, request))
    message = job.fails()
    assert f"GET {job.api.url}/items?after=t10: " in message and cause in message


def test_only_errors_that_may_pass_are_retried(job):
    answers = iter([reply(b"", 500), reply(b"<html>"), {"items": RECORDS}, reply(b"", 403)])
    job.api.serve(lambda request: next(answers))
    run = job.sync(**PAGED, retries=2)
    assert job.results(run["run"], "attempt, rows_read") == [(3, 35)]
    assert "HTTP 403" in job.fails()
    assert len(job.api.requests) == 4


def test_a_429_is_waited_out_and_keeps_the_pages_read(job):
    throttles = iter([reply(b"", 429, {"Retry-After": "1"})])
    job.api.serve(lambda r: (r.query.get("after") == "t20" and next(throttles, None)) or page_of(RECORDS, r))
    assert job.counts(**PAGED)["written"] == 35
    assert [request.query.get("after") for request in job.api.requests] == [None, "t10", "t20", "t20", "t30"]


def test_a_source_that_is_down_gives_one_message(job):
    port = free_port()
    job.connections["api"]["url"] = f"http://127.0.0.1:{port}"
    assert "gave up after 2 attempts: GET" in job.fails(**PAGED, retries=1)


@pytest.mark.parametrize("drips", [False, True], ids=["silent", "dripping"])
def test_a_stalled_request_meets_its_deadline(job, drips):
    def body():
        while not job.api.closing.wait(0.1):
            yield b" " * drips
    job.api.serve(lambda request: reply(body()))
    job.connections["api"]["timeout"] = "500ms"
    assert "timed out" in job.fails(**PAGED)


def test_an_error_page_with_no_end_is_not_read_to_it(job):
    job.api.serve(lambda request: reply(itertools.repeat(b"oops " * 1000), 500))
    assert "HTTP 500. It began: oops oops" in job.fails(**PAGED)
