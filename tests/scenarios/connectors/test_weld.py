"""Connectors that were written for Weld, with the habits of real ones."""
import datetime
import decimal
import json

import pytest

from tests.harness.api import reply


class Weld:
    def __init__(self, job, table, pages, root="schema"):
        """`pages` is a function from a state to the reply."""
        self.schema, self.pages, self.states = {root: {"people": table}}, pages, []
        job.api.serve(self)
        job.connections["weld"] = {"type": "weld", "url": job.api.url, "token": "weld-CANARY"}
        job.write(source="weld", table="people")

    def __call__(self, request):
        if request.headers["Authorization"] != "Bearer weld-CANARY":
            return reply({}, 401)
        if request.method == "GET":
            return self.schema
        self.states.append(json.loads(request.body)["state"])
        return reply(self.pages(self.states[-1]), headers={"Content-Type": "text/html"})


def chain(length):
    return lambda state: {"insert": [{"id": n} for n in [state.get("n", 0)] if n % 2 == 0 and n < length],
                          "state": {"n": min(state.get("n", 0) + 1, length)}, "hasMore": state.get("n", 0) + 1 < length}


def test_state_starts_empty_is_replaced_whole_and_is_stored_encrypted(job):
    states = iter([{"a": 1, "token": "state-CANARY"}, {"big": 2 ** 70}, None, {}])
    weld = Weld(job, {"primary_key": "id"}, lambda state: {"insert": [{"id": 1}], "state": next(states)})
    for _ in range(4):
        job.sync()
        assert "CANARY" not in str(job.checkpoint())
    assert weld.states == [{}, {"a": 1, "token": "state-CANARY"}, {"big": 2 ** 70}, {}]


def test_declared_types_and_defaults_hold_and_other_fields_are_inferred(job):
    fields = {"n": "int", "at": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "seen": "datetime",
              "price": {"type": "string", "logicalType": "string-double"}, "tags": "array",
              "note": {"type": "string", "logicalType": "null-empty-string"},
              "any": {"type": "string", "logicalType": "stringify-string"}, "never": ["null", "boolean"]}
    table = {"primary_key": ["n"], "fields": [{"name": name, "type": type} for name, type in fields.items()]
             + [{"name": "tier", "type": "string", "default": "basic"}]}
    Weld(job, table, lambda state: {"insert": [
        {"n": 1, "at": 1700000000123, "seen": "2024-01-01T01:00:00+01:00", "price": "0.10", "tags": [1], "note": "",
         "any": {"a": 1}, "extra": True}, {"n": 2, "price": "", "tier": None}]})
    job.sync()
    utc = datetime.timezone.utc
    assert job.target.run("TABLE copy ORDER BY n") == [
        (1, datetime.datetime(2023, 11, 14, 22, 13, 20, 123000, utc), datetime.datetime(2024, 1, 1, tzinfo=utc),
         decimal.Decimal("0.10"), [1], None, '{"a": 1}', None, "basic", True), (2, *[None] * 9)]


@pytest.mark.parametrize("table", [{"fields": {"id": "long"}}, {"primary_key": None, "fields": None}])
def test_a_table_may_have_no_key_and_its_schema_another_shape(job, table):
    Weld(job, table, chain(5), root="tables")
    assert [job.counts().get("written"), job.counts().get("written")] == [3, None]
    assert job.target.types("copy") == {"id": "bigint"}


def test_check_makes_the_first_request_and_describes_the_answer(job):
    weld = Weld(job, {"primary_key": "id"}, chain(5))
    assert job.site.json("check", job.name)[0]["detail"].splitlines()[1:] == [
        "status:    200", "records:   1", "next page: hasMore"]
    assert weld.states == [{}]


def test_a_long_chain_is_cut_into_runs_that_each_land(job):
    weld = Weld(job, {"primary_key": "id"}, chain(5))
    job.write(cut_after="0")
    assert [run["rows_written"] for run in job.site.json("sync", job.name)] == [1, 0, 1, 0, 1]
    assert len(weld.states) == 5
    assert job.sync("--full", into={"missing": "delete"})["rows_read"] == 3, "a read that deletes is never cut"


@pytest.mark.parametrize("answer, message", [
    ({"insert": [{"id": 1}], "state": {}, "hasMore": True}, "its state does not change, so it would never end"),
    ({"error": "quota", "token": "state-CANARY"}, "has no list"),
    ({"insert": [], "hasMore": "perhaps"}, "hasMore is neither true nor false"),
])
def test_a_broken_reply_fails(job, answer, message):
    Weld(job, {"primary_key": "id"}, lambda state: answer)
    error = job.fails()
    assert message in error and "CANARY" not in error


def test_states_that_go_round_fail_though_the_chain_is_cut(job):
    Weld(job, {"primary_key": "id"},
         lambda state: {"insert": [], "state": {"on": not state.get("on")}, "hasMore": True})
    job.write(cut_after="0")
    assert "its states repeat" in job.site.run("sync", job.name, status=1).stderr


def test_with_no_key_equal_rows_are_kept_and_a_complete_read_doubles_none(job):
    Weld(job, {}, lambda state: {"insert": [{"event": "click"}], "state": {"n": state.get("n", 0) + 1}})
    assert [job.counts(*flags).get("written") for flags in ([], [], ["--full"])] == [1, 1, None]
    assert job.counts(into={"mode": "replace"})["deleted"] == 1


def test_init_makes_one_set_of_all_tables(own_job):
    weld, site = Weld(own_job, {"primary_key": "id"}, chain(3)), own_job.site
    weld.schema["schema"]["Odd: name/#1"] = {"primary_key": "id"}
    (site.folder / "tidemark.yaml").unlink()
    site.env["WELD_TOKEN"] = "weld-CANARY"
    site.run("init", "--from", own_job.api.url)
    assert "CANARY" not in (site.folder / "tidemark.yaml").read_text()
    [run] = site.json("sync")
    assert {table["target_table"]: table["rows_written"] for table in run["tables"]} == \
        {"public.people": 2, "public.Odd: name/#1": 2}


def test_a_union_with_a_null_that_is_an_empty_string_keeps_its_type(job):
    null = {"type": "null", "logicalType": "null-empty-string"}
    fields = {"price": [null, {"type": "double", "logicalType": "string-double"}], "n": [null, "long"],
              "note": ["string", null], "kept": [{"type": "null"}, "string"]}
    Weld(job, {"fields": [{"name": name, "type": type} for name, type in fields.items()]}, lambda state: {"insert": [
        {"price": "12.50", "n": 1, "note": "a", "kept": "b"}, dict.fromkeys(fields, "")]})
    job.sync()
    assert job.target.run("TABLE copy ORDER BY n") == [(decimal.Decimal("12.50"), 1, "a", "b"), (None, None, None, "")]


def test_with_no_key_a_read_that_ends_in_the_state_that_it_began_with_doubles_no_row(job):
    pages = {None: [{"v": "a"}, {"v": "a"}], 2: [{"v": "b"}]}
    Weld(job, {}, lambda state: {"insert": pages[state.get("page")], "hasMore": not state.get("page"),
                                 "state": {"page": None if state.get("page") else 2}})
    job.sync(cut_after="0")
    pages[2].append({"v": "a"})
    assert [job.counts().get("written"), job.counts().get("written")] == [1, None]
    assert job.target.column("SELECT v FROM copy ORDER BY v") == ["a", "a", "a", "b"]
