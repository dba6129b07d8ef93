"""Rows that an API creates under ids and versions of its own."""
import itertools
import json
import re

import pytest

from tests.harness.api import reply

ITEM = "/items/${remote_id}"
INTO = {"create": {"path": "/items"}, "remote_id": "body.number", "request": {"method": "PATCH", "path": ITEM},
        "remove": {"path": ITEM}, "missing": "delete"}
LOOKUP = {"path": "/items", "query": {"id": "${row.id}"}, "records": "body.results"}


class Tracker:
    """Numbers its items from 101, gives each an ETag, and lists them two to a page whatever is asked for."""

    def __init__(self, api):
        self.api, self.items, self.edits, self.numbers = api, {}, {}, itertools.count(101)
        self.answers = None  # by idempotency key, if those are honoured
        self.loses = None  # the method of the next request whose answer is lost
        api.serve(self.answer)

    def add(self, **row):
        number = next(self.numbers)
        self.items[number] = {"number": number}
        return self.edit(number, **row)

    def edit(self, number, /, **row):
        self.items[number].update(row)
        self.edits[number] = self.edits.get(number, 0) + 1
        return self.show(number)

    def show(self, number):
        return reply(self.items[number], headers={"ETag": f'"{self.edits[number]}"', "Location": f"/items/{number}/"})

    def apply(self, request):
        if request.method == "POST":
            return self.add(**json.loads(request.body))
        if request.path == "/items":
            start, items = int(request.query.get("start", 0)), list(self.items.values())
            next_page = f"/items?start={start + 2}" if items[start + 2:] else None
            return {"results": items[start:start + 2], "next": next_page}

        number = int(request.path.rpartition("/")[2])
        if number not in self.items:
            return reply({}, 404)
        if request.headers["If-Match"] not in (None, f'"{self.edits[number]}"'):
            return reply({}, 412)
        if request.method == "DELETE":
            del self.items[number]
            return reply(b"", 204)
        return self.edit(number, **json.loads(request.body)) if request.body else self.show(number)

    def answer(self, request):
        key = request.headers["Idempotency-Key"]
        if key and self.answers is not None:
            answer = self.answers[key] = self.answers.get(key) or self.apply(request)
        else:
            answer = self.apply(request)
        if request.method == self.loses:
            self.loses = None
            raise ConnectionAbortedError
        return answer

    def rows(self):
        return sorted((item["id"], item["name"]) for item in self.items.values())

    def take_writes(self):
        taken = sorted(f"{request.method} {request.path}" for request in self.api.requests if request.method != "GET")
        self.api.requests.clear()
        return taken


@pytest.fixture
def tracker(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    job.write(table="t", target="api", staging="warehouse", into=INTO)
    return Tracker(job.api)


def assert_equal(job, tracker):
    assert tracker.rows() == sorted(job.source.run("TABLE t"))


@pytest.mark.parametrize("remote_id", ["body.number", "header.location"])
def test_a_row_is_created_once_and_then_updated_and_removed_by_its_id(job, tracker, remote_id):
    job.sync(into={**INTO, "remote_id": remote_id})
    assert tracker.take_writes() == ["POST /items"] * 3
    job.source.run("UPDATE t SET name = 'new' WHERE id = 2; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, 'd')")
    job.sync()
    assert tracker.take_writes() == ["DELETE /items/103", "PATCH /items/102", "POST /items"]
    assert_equal(job, tracker)


def test_a_create_with_no_answer_is_not_repeated_blindly_and_a_lookup_settles_it(job, tracker):
    # The third create is on a connection that has been used before, where libcurl would repeat it by itself.
    def lose_third(request):
        tracker.loses = "POST" if len(tracker.items) == 2 else None
        return tracker.answer(request)

    job.api.serve(lose_third)
    assert "the API may have it already" in job.fails(retries=1)
    assert "the API may have it already" in job.fails()
    assert_equal(job, tracker)

    job.source.run("UPDATE t SET name = 'new' WHERE id = 3")
    job.sync(into={**INTO, "lookup": {**LOOKUP, "when": "in_doubt"}})
    assert_equal(job, tracker)


@pytest.mark.parametrize("edit", ["SELECT 1", "UPDATE t SET name = 'new'"])
def test_an_api_that_honours_keys_is_asked_again(job, tracker, edit):
    tracker.answers, tracker.loses = {}, "POST"
    job.fails(into={**INTO, "idempotency_header": "Idempotency-Key"})
    job.source.run(edit)
    job.sync()
    assert_equal(job, tracker)


def test_a_create_that_surely_did_not_arrive_leaves_no_doubt(job, tracker):
    for answer in reply({}, 403), reply(b"", 302, {"Location": "/login"}):
        job.api.serve(answer)
        job.fails()
    job.api.serve(tracker.answer)
    job.sync()
    assert_equal(job, tracker)


def test_an_answer_with_no_id_stops_the_run_at_the_first_row(job, tracker):
    assert "no id where into.remote_id points" in job.fails(into={**INTO, "remote_id": "body.key"})
    assert len(tracker.items) == 1


def test_a_lookup_adopts_rows_that_exist_and_refuses_to_guess(job, tracker):
    for row in (9, "other"), (8, "other"), (1, "a"), (2, "old"), (3, "c"), (3, "twin"):
        tracker.add(id=row[0], name=row[1])
    assert "finds several records" in job.fails(into={**INTO, "lookup": LOOKUP})
    assert tracker.take_writes() == ["PATCH /items/104"]

    for answer, problem in [({"ok": False, "results": []}, "does not say whether the row exists"),
                            ({"items": []}, "nothing where into.lookup.records points"),
                            ({"results": [{"id": 9}], "meta": {"next_cursor": "a"}}, "not on the first page"),
                            ({"results": [{"id": 9}], "total": 2}, "not on the first page")]:
        job.api.serve(answer)
        assert problem in job.fails()
    assert not tracker.take_writes()


def test_an_update_to_a_value_that_another_record_has_leaves_that_record_alone(job, tracker):
    job.sync(into={**INTO, "request": {"path": ITEM}, "lookup": {**LOOKUP, "query": {"name": "${row.name}"}}})
    tracker.take_writes()
    job.api.serve(lambda request: tracker.answer(request) if request.method == "GET" else reply({}, 409))
    job.source.run("UPDATE t SET name = 'b' WHERE id = 1")
    assert "HTTP 409" in job.fails() and tracker.take_writes() == ["POST /items/101"]


def test_where_we_choose_the_address_neither_a_lost_answer_nor_an_old_row_makes_a_twin(job, tracker):
    def answer(request):
        if request.method == "POST" and json.loads(request.body)["id"] + 100 in tracker.items:
            return reply({}, 409)
        return tracker.answer(request)

    tracker.add(id=1, name="old")
    tracker.loses = "POST"
    job.api.serve(answer)
    job.sync(retries=1, into={"create": {"path": "/items"}, "request": {"method": "PUT", "path": "/items/10${row.id}"}})
    assert_equal(job, tracker)


def test_a_row_that_is_gone_is_created_again_only_where_that_is_safe_or_asked_for(job, tracker):
    job.sync()
    for number, settings in (101, {"on_gone": "create"}), (104, {"lookup": LOOKUP}):
        del tracker.items[number]
        job.source.run("UPDATE t SET name = name || '!' WHERE id = 1")
        assert "the API no longer has it (HTTP 404" in job.fails(into=INTO)
        job.sync(into={**INTO, **settings})
        assert_equal(job, tracker)


def test_correcting_the_address_of_updates_creates_nothing_again(job, tracker):
    job.sync(into={**INTO, "request": {"method": "PATCH", "path": "/itmes/${remote_id}"}})
    assert job.counts(into=INTO) == {"read": 3, "unchanged": 3}


def test_a_stale_version_is_told_from_an_edit_by_someone_else(job, tracker):
    into = {**INTO, "remote_version": "header.etag"}
    job.sync(into=into, retries=1)
    for name, tracker.loses in ("lost", "PATCH"), ("next", None):
        job.source.run("UPDATE t SET name = %s WHERE id = 1", name)
        job.sync()
    assert tracker.edits[101] == 3 and job.api.requests[-1].headers["If-Match"] == '"2"'

    for number, change in (102, "UPDATE t SET name = 'ours' WHERE id = 2"), (103, "DELETE FROM t WHERE id = 3"):
        tracker.edit(number, name="theirs")
        job.source.run(change)
        assert "the API has another version of it" in job.fails(into=into)
        assert tracker.items[number]["name"] == "theirs"
        job.sync(into={**into, "on_conflict": "overwrite"})
        assert_equal(job, tracker)


def test_results_in_another_order_still_give_each_row_its_own_id(job, tracker):
    def answer(request):
        rows = json.loads(request.body)["inputs"]
        if request.path == "/create":
            return {"results": [tracker.add(**row).body for row in reversed(rows)]}
        return {"results": [tracker.edit(row["number"], **row).body for row in rows]}

    job.api.serve(answer)
    job.sync(into={"create": {"path": "/create"}, "remote_id": "body.number", "wrap": "body.inputs", "batch_rows": 10,
                   "request": {"path": "/update", "add": {"number": "${remote_id.number}"}}})
    job.source.run("UPDATE t SET name = 'new' WHERE id = 1; INSERT INTO t VALUES (4, 'd')")
    job.sync()
    assert_equal(job, tracker)


def test_a_body_keeps_each_value_as_the_row_spells_it(job, tracker):
    body = {"cost": "${row.cost}", "note": "no. ${row.id}", "none": "${row.none}", "all": ["${row}"]}
    job.sync(table=None, key="id", into={"request": {"body": body}},
             query="SELECT 1 AS id, 12345678901234567890.10 AS cost, NULL AS none, '\"${row}' AS text")
    row = {"id": 1, "cost": "12345678901234567890.10", "none": None, "text": '"${row}'}
    assert json.loads(job.api.requests[0].body, parse_float=str) == \
        {"cost": row["cost"], "note": "no. 1", "none": None, "all": [row]}


def test_a_live_write_updates_a_row_that_has_its_id_and_creates_one_that_has_none(job):
    tracker = Tracker(job.api)
    into = {name: value for name, value in INTO.items() if name != "missing"}
    job.write(source="api", request={"path": "/items"}, key="number", live={"into": into})
    job.site.run("write", job.name, stdin='{"id": 1, "name": "a"}\n{"id": 2, "name": "b"}')
    job.site.run("write", job.name, stdin='{"number": 101, "name": "new"}')
    job.site.run("write", job.name, "--remove", stdin='{"number": 102}')
    assert tracker.rows() == [(1, "new")]


def test_settings_that_cannot_work_are_refused_at_apply(job, tracker):
    cases = [
        ({"remote_id": None}, "needs the setting remote_id"), ({"create": None}, "Add create, or lookup"),
        ({"create": {"path": ITEM}}, "not known yet"), ({"remote_version": "body.rev"}, "is never sent"),
        ({"lookup": {"path": "/items"}}, "must name its row"), ({"batch_rows": 5}, "only where it is about one row"),
        ({"create": {"graphql": "mutation { add(id: ${row.id}) }"}}, "Pass the value in variables"),
        ({"create": {"graphql": "mutation { add }"}}, "would not send its row")]
    for changes, problem in cases:
        assert problem in job.fails(into={**INTO, **changes}, status=2)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("arrives", [False, True])
@pytest.mark.parametrize("settings", [{}, {"create": {"path": "/items", "idempotent": True}}, {"lookup": LOOKUP},
                                      {"request": {"path": "/update", "add": {"number": "${remote_id.number}"}}}])
def test_a_row_that_comes_back_while_its_removal_is_unanswered_is_there_once(job, tracker, settings, arrives):
    def lose_removal(request):
        if arrives:
            tracker.answer(request)
        raise ConnectionAbortedError

    job.sync(into={**INTO, **settings})
    job.source.run("DELETE FROM t WHERE id = 1")
    job.api.serve(lose_removal)
    job.fails()

    job.source.run("INSERT INTO t VALUES (1, 'back')")
    job.api.serve(reply({}, 403))
    job.fails()
    job.api.serve(tracker.answer)
    job.sync()
    assert_equal(job, tracker)


@pytest.mark.parametrize("change", ["UPDATE t SET name = 'last' WHERE id = 1", "DELETE FROM t WHERE id = 1"])
def test_an_update_with_no_answer_is_not_taken_for_an_edit_by_someone_else(job, tracker, change):
    def lose_update(request):
        tracker.loses = "PATCH"
        return tracker.answer(request)

    job.sync(into={**INTO, "remote_version": "header.etag"})
    for name, answer in ("lost", lose_update), ("never sent", reply({}, 403)):
        job.source.run("UPDATE t SET name = %s WHERE id = 1", name)
        job.api.serve(answer)
        job.fails()

    tracker.loses = None
    job.api.serve(tracker.answer)
    job.source.run(change)
    job.sync()
    assert_equal(job, tracker)


def test_another_name_for_the_key_or_the_connection_creates_nothing_twice(job, tracker):
    job.sync()
    job.source.run("ALTER TABLE t RENAME id TO code")
    assert "another key" in job.fails(status=2)
    job.source.run("ALTER TABLE t RENAME code TO id; UPDATE t SET name = 'new' WHERE id = 1")

    job.connections["renamed"] = job.connections["api"]
    moved_to = re.search(r"address-[\w-]+", job.fails("--reload", job.name, target="renamed", status=2))[0]
    job.sync("--reload", job.name, into={**INTO, "moved_to": moved_to})
    assert_equal(job, tracker)

    tracker.items.clear()
    job.sync("--reload", job.name, into={**INTO, "generation": 1})
    assert_equal(job, tracker)


def test_a_two_way_sync_notices_the_edits_of_others_by_an_etag_that_no_load_brings(job):
    tracker = Tracker(job.api)
    for number in 1, 2, 3:
        tracker.add(id=number, name="loaded")
    job.others["push" + job.name] = {"source": "warehouse", "table": "copy", "target": "api", "retries": 0,
                                     "into": {**INTO, "remote_version": "header.etag"}}
    job.sync(source="api", request={"path": "/items"}, records="body.results", page={"url": "body.next"}, key="number")

    job.target.run("UPDATE copy SET name = 'ours' WHERE id = 1")
    job.site.run("sync", "push" + job.name)
    assert job.api.requests[-1].headers["If-Match"] == '"1"'

    # An edit that no column shows gives the row another ETag, and a load must not leave the old one.
    tracker.edit(101)
    job.sync()
    job.target.run("UPDATE copy SET name = 'again' WHERE id = 1")
    job.site.run("sync", "push" + job.name)

    for number, change in (102, "UPDATE copy SET name = 'ours' WHERE id = 2"), (103, "DELETE FROM copy WHERE id = 3"):
        tracker.edit(number, name="theirs")
        job.target.run(change)
        assert "changed it since it was loaded" in job.site.run("sync", "push" + job.name, status=1).stderr
        job.sync()
        job.site.run("sync", "push" + job.name)
    assert tracker.rows() == [(1, "again"), (2, "theirs"), (3, "theirs")]


def test_rows_with_no_key_are_created_only_if_they_are_never_edited(job, tracker):
    job.source.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    into = {name: INTO[name] for name in ("create", "remote_id", "request")}
    assert "key is needed" in job.fails(into=into, status=2)
    job.sync(into={**into, "mode": "append"})
    assert_equal(job, tracker)
