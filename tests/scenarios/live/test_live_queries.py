"""Reading a source live."""
import csv
import io
import itertools
import json
import os
import random
import signal
import subprocess

import pytest

from tests.harness.api import PAGED, page_of, reply
from tests.harness.connectors import install, shell
from tests.harness.waiting import wait_for

TEXTS = ["a", "A", "a ", "", "é", "b'--", "Z", "10", "9", None]
VALUES = {"id": ["0", "7", "31", "-1"], "n": ["-2", "0", "3"], "name": TEXTS[:-1], "cost": ["0.10", "2.5", "-1"],
          "day": ["2024-01-03", "2024-02-29"]}
OPERATORS = ["=", "=", "!=", "<", "<=", ">", ">=", "is null", "is not null"]


def make_rows(dice):
    return [{"id": n, "n": dice.choice([-2, 0, 3, 3, None]), "name": dice.choice(TEXTS),
             "cost": dice.choice(["0.10", "2.50", "-1.00", None]), "day": dice.choice([*VALUES["day"], None])}
            for n in range(40)]


def make_query(dice):
    where = [{"field": field, "op": op, **({} if op.startswith("is") else {"value": dice.choice(VALUES[field])})}
             for field, op in zip(dice.choices(list(VALUES), k=dice.randrange(3)), dice.choices(OPERATORS, k=2))]
    return dice.choice([
        ("query.count", {}), ("query.exists", {}),
        ("query.evaluate", {"group": dice.sample(["n", "name", "day"], dice.randint(1, 2)), "count": True,
                            "sum": "cost", "min": "name", "max": "day"}),
        *[("query.fetch", {"select": dice.sample(list(VALUES), 3), "limit": dice.choice([3, 100]),
                           "order": [dice.choice(["", "-"]) + dice.choice(["n", "name", "cost"]), "id"]})] * 3
    ]), where


def load_postgres(job, rows, request):
    job.source.run('CREATE TABLE t (id int PRIMARY KEY, n int, name text COLLATE "en-x-icu", cost numeric(5, 2), '
                   "day date); INSERT INTO t SELECT * FROM json_populate_recordset(NULL::t, %s)", json.dumps(rows))
    job.write(table="t", batch_rows=15)


def load_mariadb(job, rows, request):
    values = ", ".join(job.source.connection.cursor().mogrify("%s", [tuple(row.values())]).decode() for row in rows)
    request.getfixturevalue("erp").run("CREATE TABLE t (id int PRIMARY KEY, n int, name varchar(9), "
                                       f"cost decimal(5, 2), day date); INSERT INTO t VALUES {values}")
    job.write(batch_rows=15)


def load_api(job, rows, request):
    def answer(asked):  # generous, as many are
        wanted = asked.query.get("q")
        return page_of([row for row in rows if wanted is None or wanted.lower() in (row["name"] or "").lower()], asked)
    job.api.serve(answer)
    job.write(**PAGED, filters={"name": "q"}, columns={"cost": "numeric(5, 2)", "day": "date"})


@pytest.mark.slow_after_first
@pytest.mark.parametrize("load", [load_postgres, load_mariadb, load_api])
def test_pushed_down_and_local_queries_agree(job, request, load):
    dice = random.Random(9)
    rows = make_rows(dice)
    load(job, rows, request)
    job.site.run("apply")
    pushed = found = 0
    for _ in range(40):
        (method, params), where = make_query(dice)
        params.update(collection=job.name, where=where)
        answer = job.site.stream(method, **params)
        assert "result" in answer[1] and answer == job.site.stream(method, **params, pushdown=False), params
        pushed += bool(job.site.stream(method, **params, explain=True)[1]["result"]["source"])
        found += bool(answer[0])
    assert pushed and found > 10
    assert job.rows("--where", "name=a", "--where", "n>=0", "--select", "id", "--order", "-id") == \
        [{"id": row["id"]} for row in reversed(rows) if row["name"] == "a" and row["n"] in (0, 3)]


@pytest.fixture
def people(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, team text, pay numeric, pin text);"
                   "INSERT INTO t VALUES (1, 'a', 0.1, 'x'), (2, 'a', 0.2, 'x'), (3, 'b', 12345678901234567890.5, 'x')")
    job.write(table="t", exclude="pin")
    return job


def test_each_kind_of_question_is_answered_and_nothing_is_stored(people):
    assert people.query("--limit", 1, "--order", "-id").stdout.split() == \
        ["id", "team", "pay", "3", "b", "12345678901234567890.5"]
    assert people.query("--count", "--where", "team=a").stdout == "2\n"
    assert people.query("--exists", "--where", "team is null").stdout == "false\n"
    assert people.rows("--group", "team", "--sum", "pay", "--count", "--order", "-count", "--limit", 1) == \
        [{"team": "a", "count": 2, "sum_pay": "0.3"}]
    assert not people.site.database.value("SELECT count(*) FROM tidemark.collection WHERE name = %s", people.name)
    assert not people.target.has("tidemark_load.receipt")


def test_an_excluded_or_misspelt_field_is_refused(people):
    assert 'no field "pin"' in people.query("--where", "pin=x", "--count", status=2).stderr
    assert 'Did you mean "team"?' in people.query("--select", "tean", status=2).stderr
    assert people.rows("--where", "team=a' OR true --") == []


def test_no_value_is_rounded_and_no_excluded_field_comes_back_by_another_table(people):
    assert [people.query("--count", "--where", test).stdout for test in ("team<>a", "team==a")] == ["1\n", "2\n"]
    people.write(columns={"pay": "numeric(30, 0)"})
    assert "cannot hold 0.1" in people.query(status=1).stderr
    people.write(live={"table": "t"})
    assert "live.exclude is needed" in people.query(status=2).stderr


def test_explain_says_who_does_what(job):
    job.write(**PAGED, filters={"name": "q"})
    assert job.query("--where", "name=x", "--where", "n>1", "--limit", 2, "--explain").stdout == \
        "At the source: where name = x\nIn Tidemark: where name = x; where n > 1; limit\n"
    assert not job.api.requests


def test_a_live_schema_has_its_own_table_and_names(people):
    people.source.run("CREATE VIEW current AS SELECT id AS number, upper(team) AS squad FROM t")
    people.write(live={"table": "current", "fields": {"key": {"field": "number", "type": "text"}, "crew": "squad"}})
    assert people.rows("--where", "crew=B") == [{"key": "3", "crew": "B"}]
    assert people.counts() == {"read": 3, "written": 3} and list(people.target.types("copy")) == ["id", "team", "pay"]


def test_a_limit_stops_the_read(job):
    job.api.serve(lambda request: page_of([{"id": n} for n in range(10000)], request))
    job.write(**PAGED)
    assert job.rows("--limit", 12) == [{"id": n} for n in range(12)] and len(job.api.requests) <= 3


def test_files_and_topics_can_be_queried(job, inbox, kafka):
    (inbox / "a.csv").write_text("zip;cost\n007;1,5\n010;2,25\n")
    job.write()
    assert job.rows("--where", "cost>2") == [{"zip": "010", "cost": "2.25"}]
    kafka.send({"n": 1}, {"n": 41})
    job.connections["bus"] = {"type": "kafka", "url": kafka.url}
    job.write(source="bus", topic="events", files=None, settle=None)
    assert job.rows("--sum", "n") == [{"sum_n": 42}]


def test_csv_is_safe_in_a_spreadsheet(job):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+x", "\tx", 'a,"b"\nc', "", None]
    job.source.run('CREATE TABLE t AS SELECT unnest(%s) AS "=x", -5 AS n', texts)
    job.write(table="t")
    assert list(csv.reader(io.StringIO(job.query("--format", "csv").stdout))) == \
        [["'=x", "n"], *(["'" + text, "-5"] for text in texts[:5]), [texts[5], "-5"], ["", "-5"], ["", "-5"]]


def test_a_result_that_is_cut_off_cannot_pass_for_a_whole_one(job):
    job.api.serve(lambda request: reply({}, 404) if "after" in request.query else {"items": [{"id": 1}], "next": "t1"})
    job.write(**PAGED)
    assert "404" in job.query("--json", status=1).stderr
    job.site.run("apply")
    assert "error" in job.site.stream("query.fetch", collection=job.name)[1]


def test_a_missing_hook_is_named_and_a_present_one_is_used(job):
    body = """case $request in *'"hook":"count"'*) echo '{"done": {"count": 77}}'; exit;; esac
              echo '{"row": {"id": 1}}'; echo '{"done": {}}'"""
    install(job, shell(body, ["read", "count"]))
    job.write()
    assert [job.query("--count", *more).stdout for more in ([], ["--no-pushdown"])] == ["77\n", "1\n"]
    assert "unsupported" in (said := job.query("--sum", "id", status=2).stderr) and "evaluate" in said
    assert "write" in job.site.run("write", job.name, stdin='{"id": 1}', status=2).stderr


def test_the_batches_of_a_plan_make_the_whole(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 500); ANALYZE t")
    job.write(table="t", batch_rows=100)
    job.site.run("apply")
    batches = job.site.stream("query.plan", collection=job.name)[1]["result"]["batches"]
    parts = [job.site.stream("query.fetch", collection=job.name, batch=batch)[0] for batch in batches]
    assert len(parts) >= 4 and sorted(row["id"] for row in itertools.chain(*parts)) == list(range(1, 501))
    assert "is not a batch of collection" in str(job.site.stream("query.fetch", collection=job.name, batch="x"))


@pytest.fixture
def endless(job):
    """A source of 10,000,000 rows, and a function that tells what its session waits for."""
    job.write(query="SELECT generate_series(1, 10000000) AS id, repeat('x', 200) AS padding")
    job.site.run("apply")
    return lambda: job.source.column("SELECT wait_event FROM pg_stat_activity WHERE datname = current_database() "
                                     "AND state = 'active' AND query LIKE '%COPY (SELECT' || '%' "
                                     "AND pid <> pg_backend_pid()")


def test_the_source_waits_for_a_slow_client_and_stops_when_it_leaves(job, endless):
    with job.site.open_stream("query.fetch", collection=job.name) as lines:
        assert next(json.loads(line) for line in lines if line.startswith(b'{"row"'))["row"]["id"] == 1
        assert job.rows("--limit", 1, "--select", "id") == [{"id": 1}]  # a second query does not end the first
        wait_for(lambda: all(endless() == ["ClientWrite"] for _ in range(200)))
    wait_for(lambda: not endless())


def test_a_worker_that_dies_in_mid_stream_fails_the_query(own_job):
    job, site = own_job, own_job.site
    site.start_coordinators()
    worker, = site.start_workers()
    job.write(query="SELECT generate_series(1, 10000000) AS id")
    with subprocess.Popen([site.program, "query", job.name, "--json"], cwd=site.folder, env=site.env,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as query:
        assert json.loads(query.stdout.readline()) == {"id": 1}
        for slot in worker.family()[1:]:
            os.kill(slot, signal.SIGKILL)
        assert query.communicate()[1] and query.returncode == 1
