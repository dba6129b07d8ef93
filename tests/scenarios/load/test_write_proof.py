"""A row that is written to an API counts as written only on proof."""
import json

import pytest

from tests.harness.api import reply

HTML = {"Content-Type": "text/html"}
POST = {"request": {"path": "/items"}}
MUTATION = {"request": {"graphql": {"query": "mutation ($row: Item!) { add(item: $row) { id } }",
                                    "variables": {"row": "${row}"}}}}


def refused_of(job, into, cases):
    """Writes each case's row live, answers it as the case says, and returns the indexes of those that were refused."""
    job.api.requests.clear()
    answers = iter(answer for _, answer in cases)
    job.api.serve(lambda request: next(answers))
    job.write(source="api", request={"path": "/items"}, key="id", live={"into": into})
    done = job.site.run("write", job.name, status=1, stdin="\n".join(json.dumps(row) for row, _ in cases))
    assert len(job.api.requests) == len(cases)
    return [index for index in range(len(cases)) if f"line {index + 1} was refused" in done.stderr]


def test_an_error_in_a_200_refuses_its_row_and_an_echo_does_not(job):
    row = {"id": 1, "name": "a"}
    failures = [(row, answer) for answer in (
        {"ok": False}, {"success": "false"}, {"error": "no"}, {"errors": [{"message": "no"}]}, {"errcode": 40001},
        {"status": "error"}, {"id": 1, "status": "failed"}, {"code": 500, "msg": "no"}, {"meta": {"status": 400}},
        {"result": {"success": False}}, {"hasErrors": True}, {"failed": 200},
        {**row, "error": "a duplicate"}, [{"error": "no"}],
        {"data": {"add": {"userErrors": [{"message": "no"}]}}}, reply(b"ERROR: no such list"), reply(b"false"),
        reply(b"<response><error>no</error></response>"))]
    failures += [({**row, "ok": False}, {"ok": False}), ({**row, "error": "a"}, {**row, "error": "too short"})]
    own = {**row, "error": "disk full", "ok": False, "status": "failed", "data": {"error": 1}}
    successes = [(row, answer) for answer in (
        reply(b"", 204), reply(b"", 202), {}, {"ok": True, "error": None, "errors": []}, {"errcode": 0, "errmsg": "ok"},
        {"error": {"code": "ok", "message": ""}}, {**row, "status": "failed", "accepted": False},
        {"errorCode": 200}, reply(b"OK", headers=HTML),
        reply(b'{"id": 1}', headers=HTML), reply(b"<response><error/></response>"), reply(b"17"))]
    successes += [(own, own), (own, {"data": own}), (own, [own])]
    assert refused_of(job, POST, failures + successes) == list(range(len(failures)))


def test_into_error_names_any_other_place(job):
    row = {"id": 1}
    cases = [(row, {"outcome": {"why": "no"}}), (row, {"ok": False}), (row, {"outcome": {"why": None}})]
    for path in "outcome.why", "body.outcome.why":
        assert refused_of(job, {**POST, "error": path}, cases) == [0, 1]


def test_a_mutation_needs_a_result_without_errors(job):
    answers = [{"errors": [{"message": "no"}]}, {"data": {"add": {"id": 1}}, "errors": [{"message": "no"}]}, {},
               {"data": {"add": None}}, {"data": {"add": False}}, {"data": {"add": {"ok": False}}},
               {"data": {"add": {"id": 1, "userErrors": []}}}]
    assert refused_of(job, MUTATION, [({"id": 1}, answer) for answer in answers]) == list(range(6))
    assert json.loads(job.api.requests[0].body)["variables"] == {"row": {"id": 1}}


@pytest.fixture
def table(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, error text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    job.write(table="t", target="api", staging="warehouse", into=POST)


def test_a_redirect_is_followed_only_to_where_the_resource_has_moved(job, table):
    for status, location in (302, "/login?next=/items"), (307, "/staff/sign_in"), (303, "/items"), (302, "/items/7"):
        job.api.serve(lambda request: reply(b"", status, {"Location": location}))
        assert f"HTTP {status} leads to {location.split('?')[0]}, which is no proof" in job.fails()
    assert {(request.method, request.target) for request in job.api.requests} == {("POST", "/items")}

    job.api.serve(lambda request: reply(b"", 301, {"Location": "/v2/items/"}) if request.path == "/items" else {})
    assert job.counts() == {"read": 3, "written": 3} and job.api.requests[-1].body


def test_a_web_page_is_no_proof_unless_the_settings_say_so(job, table):
    job.api.serve(reply(b"\n<!DOCTYPE html><title>Log in</title>"))
    assert "the answer is a web page" in job.fails()
    assert job.counts(into={**POST, "proof": "status"}) == {"read": 3, "written": 3}


def test_the_removal_of_a_row_with_a_column_called_error_may_echo_it(job, table):
    into = {**POST, "remove": {"path": "/items/${row.id}"}, "missing": "delete"}
    job.sync(into=into)
    job.source.run("DELETE FROM t WHERE id = 3")
    job.api.serve({"ok": False})
    assert '{"ok": false}' in job.fails()
    job.api.serve({"id": 3, "error": "c"})
    assert job.counts()["deleted"] == 1


def test_a_list_is_judged_by_its_entries_with_no_setting(job, table):
    bulk = {**POST, "batch_rows": 10}
    for answer, problem in ([{}, {}], "no list of 3 entries"), ({"items": [{}]}, "no list of 3 entries"), \
            ({"errors": True}, "does not say which rows"), ({"accepted": 2}, "does not say which rows"):
        job.api.serve(answer)
        assert problem in job.fails(into=bulk)

    couchdb = [{"ok": True, "id": "1"}, {"id": "2", "error": "forbidden", "reason": "no"}, {"id": 3, "error": "c"}]
    elasticsearch = {"errors": True, "items": [{"index": {"status": 201}}, {"index": {"status": 400, "error": {}}},
                                               {"index": {"status": 200}}]}
    for generation, answer in enumerate([couchdb, elasticsearch]):
        job.api.serve(answer)
        assert job.counts(into={**bulk, "generation": generation}, max_rejected=1) == \
            {"read": 3, "written": 2, "rejected": 1}
        assert job.target.column("SELECT DISTINCT record->>'id' FROM tidemark_load.dead_letter") == ["2"]
