"""Positions that an API hands out, items with positions of their own, backfills, and ranges."""
import datetime

from tests.harness.api import reply

FEED = {"source": "api", "request": {"path": "/feed", "query": {"from": "${resume}"}}, "records": "body.items",
        "resume": {"value": "body.token"}, "key": "id"}
TEAMS = {"source": "api", "request": {"path": "/${parent.team}", "query": {"since": "${window.from}"}},
         "add": {"team": "parent.team"}, "key": ["team", "id"], "watermark": "at", "window": {"lookback": "0"}}


def rows(job, columns="*"):
    return sorted(job.target.run(f"SELECT {columns} FROM copy"))


def test_an_expired_position_reloads_and_finds_the_deletes_in_the_gap(job):
    job.api.serve({"items": [{"id": 1}, {"id": 2}, {"id": 3}], "token": "one"})
    job.sync(**FEED, into={"deleted": {"gone": True}})
    job.api.serve(lambda r: reply({}, 410) if r.query else {"items": [{"id": 1}, {"id": 3}], "token": "two"})
    assert job.sync()["notices"] == ["The position has expired at the source, so all rows were read."]
    assert (rows(job), job.checkpoint()["resume"]) == ([(1,), (3,)], "two")


def test_a_complete_read_finds_the_rows_whose_tombstones_it_skips(job):
    job.api.serve({"items": [{"id": 1}, {"id": 2}], "token": "one"})
    job.sync(**FEED, into={"deleted": {"gone": True}})
    job.api.serve({"items": [{"id": 1}], "token": "two"})
    assert job.counts("--full")["deleted"] == 1


def test_a_gap_that_nothing_can_fill_fails_and_is_passed_only_on_request(job):
    job.api.serve({"items": [{"id": 1}, {"id": 2}], "token": "one"})
    job.sync(**{**FEED, "resume": {"value": "body.token", "initial": {"path": "/now", "value": "body.token"}}},
             into={"deleted": {"gone": True}})
    job.api.serve(lambda r: reply({}, 410) if r.query.get("from") == "one" else {"items": [{"id": 3}], "token": "two"})
    assert "with no backfill the changes since are lost" in job.fails()
    job.sync("--full")
    assert rows(job) == [(1,), (2,), (3,)]


def test_a_tombstone_with_no_watermark_wins_by_its_place(job):
    job.api.serve({"items": [{"id": 1, "at": 5}, {"id": 2, "at": 5}, {"id": 1, "gone": True}], "token": "one"})
    job.sync(**FEED, watermark="at", into={"deleted": {"gone": True}})
    assert rows(job, "id") == [(2,)]


def test_a_feed_that_gives_rows_and_no_position_fails(job):
    job.api.serve({"items": [{"id": 1}]})
    assert "resume finds no value on any page" in job.fails(**FEED, status=2)


def test_each_item_has_its_own_position_and_a_new_one_is_read_from_the_start(job):
    stamps = {"/api": "2024-05-01T00:00:01Z", "/web": "2024-02-01T00:00:01Z", "/ops": "2020-01-01T00:00:01Z"}
    job.api.serve(lambda r: [{"id": 1, "at": stamps[r.path]}])
    job.sync(**TEAMS, for_each=[{"team": "api"}, {"team": "web"}])
    job.api.requests.clear()
    assert job.counts(for_each=[{"team": team} for team in ("api", "web", "ops")])["written"] == 1
    assert {r.path: r.query.get("since") for r in job.api.requests} == \
        {"/api": "2024-05-01T00:00:00Z", "/web": "2024-02-01T00:00:00Z", "/ops": None}


def test_items_may_be_the_rows_of_another_collection_which_runs_first(job):
    parent = f"{job.name}_teams"
    job.others[parent] = {"source": "api", "target": "warehouse", "request": {"path": "/teams"}, "key": "team"}
    job.api.serve(lambda r: [{"team": "a b"}, {"team": "c"}] if r.path == "/teams" else [{"id": 1, "at": "2024-01-01"}])
    assert "which has no table yet" in job.fails(**TEAMS, for_each=parent, status=2)
    job.site.run("sync")
    assert rows(job, "team") == [("a b",), ("c",)]


def test_an_item_that_is_skipped_loses_no_row(job):
    job.api.serve([{"id": 1, "at": "2024-01-01"}])
    job.sync(**TEAMS, for_each=[{"team": "api"}, {"team": "web"}], responses=[{"status": 404, "do": "skip"}],
             into={"missing": "delete"})
    job.api.serve(lambda r: reply({}, 404) if r.path == "/web" else [{"id": 1, "at": "2024-01-01"}])
    assert "A listing was skipped" in job.sync("--full")["notices"][0]
    assert len(rows(job)) == 2


def test_a_backfill_runs_after_the_position_is_fixed_and_again_when_retention_is_overrun(job):
    listing = f"{job.name}_list"
    job.others[listing] = {"source": "api", "target": "warehouse", "request": {"path": "/list"}, "key": "id",
                           "into": {"table": "copy", "missing": "delete"}}
    current = [{"id": 1}, {"id": 2}]
    job.api.serve(lambda r: current if r.path == "/list" else [])
    began = datetime.datetime.now(datetime.timezone.utc)
    job.sync(source="api", request={"query": {"since": "${window.from}"}}, key="id", watermark="at",
             window={"retention": "30d"}, backfill=listing, into={"row": "row"})
    fixed = datetime.datetime.fromisoformat(job.checkpoint()["watermark"]["at"])
    assert began < fixed < datetime.datetime.fromisoformat(job.site.json("runs", listing)[0]["created_at"])
    current[:] = [{"id": 2}, {"id": 3}]
    job.sync()
    assert rows(job) == [(1,), (2,)]
    job.site.database.run("""UPDATE tidemark.checkpoint SET value = value || '{"read_to": "2024-01-01T00:00:00Z"}'
                             WHERE collection = %s""", job.name)
    assert "its backfill was run again" in job.sync()["notices"][0]
    assert rows(job) == [(2,), (3,)]
    assert "is a backfill, which only its feed may run" in job.site.run("run", listing, status=2).stderr
    assert "--to would put old events over newer ones" in run_range(job, "--to", "2024-01-01", status=2).stderr


def run_range(job, *flags, status=0):
    before = job.checkpoint()
    done = job.site.run("run", job.name, "--wait", *flags, status=status)
    assert job.checkpoint() == before
    return done


def test_a_range_of_an_api_is_read_again_and_deletes_nothing(job):
    records = [{"id": n, "at": f"2024-0{n}-01T00:00:00Z", "v": 1} for n in range(1, 7)]
    job.api.serve(lambda r: [x for x in records if r.query["since"] <= x["at"] < r.query["until"]])
    job.sync(source="api", request={"query": {"since": "${window.from}", "until": "${window.to}"}}, key="id",
             watermark="at", window={"start": "2024-01-01"}, into={"missing": "delete"})
    records = [{**record, "v": 2} for record in records]
    run_range(job, "--from", "2024-02-01", "--to", "2024-03-15")
    assert rows(job, "id, v") == [(1, 1), (2, 2), (3, 2), (4, 1), (5, 1), (6, 1)]
    assert "--from has \"soon\", which is not" in run_range(job, "--from", "soon", status=2).stderr
    assert not job.sync()["notices"]


def test_a_range_of_a_table_is_half_open(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 9)")
    job.sync(table="t", watermark="id")
    job.target.run("DELETE FROM copy WHERE id > 1")
    run_range(job, "--from", 3, "--to", 5)
    assert rows(job) == [(1,), (3,), (4,)]
    job.sync("--full", watermark=None)
    assert "need a collection with a watermark" in run_range(job, "--to", 5, status=2).stderr
