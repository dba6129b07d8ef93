"""Counted pages over data that changes, and listings that an API cuts short.

The cases of shifts and of hidden counts are in page_shift.c and page_number.c, in tests/unit/worker/connectors/rest/.
"""
import base64
import datetime

import pytest

from tests.harness.api import reply

STYLES = {
    "offset": {"request": {"query": {"offset": "${page}"}}, "page": {"count": "records"}},
    "number": {"request": {"query": {"page": "${page}"}}, "page": {"count": "pages"}},
    "link": {"page": {"url": "body.next"}},
    "token": {"request": {"query": {"page": "${page}"}}, "page": {"next": "body.next_page"}},
}
WINDOW = {"query": {"since": "${window.from}", "until": "${window.to}"}}


class Listing:
    """Four records to a page. `edits` has a function for the number of each request that one is to follow."""

    def __init__(self, job, style, count=18, **settings):
        self.records, self.edits, self.calls = [{"id": n} for n in range(count)], {}, 0
        job.api.serve(self)
        job.write(source="api", records="body.items", **STYLES[style], **settings)

    def __call__(self, request):
        page = int(request.query.get("page", 1))
        start = int(request.query.get("offset", page * 4 - 4))
        more = "offset" not in request.query and start + 4 < len(self.records)
        answer = {"items": self.records[start:start + 4], "next": f"?page={page + 1}" if more else None,
                  "next_page": page + 1 if more else None}
        self.calls += 1
        self.edits.get(self.calls, list)()
        return answer


def ids(job):
    return job.target.column("SELECT id FROM copy ORDER BY id")


@pytest.mark.slow_after_first
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("key", ["id", None])
def test_a_row_that_leaves_the_pages_behind_makes_no_other_slip_by(job, style, key):
    listing = Listing(job, style, key=key)
    job.sync()
    listing.edits[listing.calls + 2] = lambda: listing.records.pop(0)
    assert job.counts()["deleted"] == 1
    assert ids(job) == list(range(1, 18))


@pytest.mark.parametrize("style", ["offset", "number"])
def test_a_row_that_moves_to_the_end_or_is_new_at_the_front_doubles_none(job, style):
    listing = Listing(job, style)
    listing.edits = {1: lambda: listing.records.append(listing.records.pop(0)),
                     5: lambda: listing.records.insert(0, {"id": 18})}
    job.sync()
    assert ids(job) == list(range(19))


def test_a_listing_that_never_holds_still_loads_by_its_key_and_deletes_nothing(job):
    listing = Listing(job, "offset", count=60, key="id")
    job.sync()
    listing.edits = {listing.calls + n: lambda: listing.records.pop(0) for n in range(1, 40, 2)}
    run = job.sync()
    assert (run["rows_deleted"], len(ids(job))) == (0, 60) and "kept changing" in run["notices"][0]


def test_with_no_key_such_a_listing_fails(job):
    listing = Listing(job, "offset", count=60)
    listing.edits = {n: lambda: listing.records.pop(0) for n in range(40)}
    assert "read 7 times, and its pages shifted each time. Set a key, so that a listing that keeps" in job.fails()


def capped(job, stamps):
    def answer(request):
        found = [{"id": n, "at": at} for n, at in enumerate(stamps)
                 if request.query["since"] <= at < request.query["until"]]
        return reply(found[:100], headers={"X-Cut": len(found) > 100})
    job.api.serve(answer)
    job.write(source="api", request=WINDOW, key="id", watermark="at", window={"start": "2024-01-01"},
              responses={"match": {"header.x-cut": "True"}, "do": "split"})


def test_a_result_cap_splits_the_window(job):
    capped(job, [f"{datetime.date(2024, 1, 1) + datetime.timedelta(n)}T00:00:00Z" for n in range(250)])
    assert job.counts()["written"] == 250


def test_more_ties_than_the_cap_fail_and_name_the_time(job):
    capped(job, ["2024-03-01T10:00:00Z"] * 250)
    assert "more records share the time 2024-03-01T10:00:0" in job.fails()


def test_a_row_that_moves_out_of_a_complete_reads_way_is_not_deleted(job):
    record = {"id": 1, "at": "2024-06-01T00:00:00Z"}
    others = [{"id": 2, "at": "2024-02-01T00:00:00Z"}]

    def answer(request):
        return [r for r in [record, *others] if request.query["since"] <= r["at"] < request.query["until"]]

    def answer_after_a_move(request):
        if record["at"] < "2025":
            later = datetime.datetime.utcnow() + datetime.timedelta(minutes=3)
            record["at"] = f"{later:%Y-%m-%dT%H:%M:%SZ}"
        return answer(request)
    job.api.serve(answer)
    job.sync(source="api", request=WINDOW, key="id", watermark="at", window={"start": "2024-01-01"},
             into={"missing": "delete"})
    job.api.serve(answer_after_a_move)
    assert "deleted" not in job.counts("--full")
    assert ids(job) == [1, 2]


def test_a_count_that_hides_in_a_link_is_checked_too(job):
    records = [{"id": n} for n in range(12)]

    def spell(offset):
        return "/items?after=" + base64.b64encode(b"arrayconnection:%d" % (offset - 1)).decode()

    def answer(request):
        start = {spell(n): n for n in (4, 8)}.get(request.target, 0)
        page = {"items": records[start:start + 4], "next": spell(start + 4) if start + 4 < len(records) else None}
        records[:] = [record for record in records if record["id"]]
        return page
    job.api.serve(answer)
    job.sync(source="api", records="body.items", page={"url": "body.next"})
    assert ids(job) == list(range(1, 12))


def test_verify_counts_a_row_once_though_two_windows_bring_it(job):
    job.api.serve([{"id": n, "at": "2024-06-01T00:00:00Z"} for n in range(3)])
    job.sync(source="api", request=WINDOW, key="id", watermark="at", window={"start": "2024-01-01"})
    assert "equals the source's 3 rows" in job.site.run("verify", job.name).stdout


def serve_with_total(job, records, before=lambda page: None):
    """Two records to a page. `before` is called with the number of each page that is asked for."""
    def answer(request):
        page = int(request.query["page"])
        before(page)
        return {"items": records[page * 2 - 2:page * 2], "total": len(records)}
    job.api.serve(answer)
    job.write(source="api", records="body.items", **STYLES["number"])


def test_numbered_pages_with_a_total_are_read_in_parts(job):
    serve_with_total(job, [{"id": n} for n in range(41)])
    assert job.sync()["batches"] == 5
    assert ids(job) == list(range(41))


@pytest.mark.parametrize("moment", [11, 2, 13], ids=["while dividing", "in the first part", "in a later part"])
def test_a_shift_under_the_parts_has_the_listing_read_in_one_piece(job, moment):
    records = [{"id": n} for n in range(41)]

    def replace_a_record(page):
        if page == moment and records[0]["id"] == 0:
            records[:] = [*records[1:], {"id": 41}]
    serve_with_total(job, records, replace_a_record)
    job.sync()
    assert ids(job) == list(range(1, 42))
