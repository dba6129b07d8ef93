"""Conditions, projections, transformers and shapes."""
import shutil

import pytest

from tests.harness.site import ROOT

PEOPLE = """CREATE TABLE t (id int PRIMARY KEY, name text, state text);
            INSERT INTO t VALUES (1, 'Eli', 'CA'), (2, 'Noor', 'NY'), (3, 'Mika', 'CA'), (4, 'Ode', NULL);"""


def rows(job, table="copy"):
    return sorted(job.target.run(f"TABLE {table}"))


@pytest.mark.slow
def test_the_examples_run(site):
    shutil.copytree(ROOT / "examples/pipelines", site.folder, dirs_exist_ok=True)
    site.env["PATH"] = "/usr/bin"
    assert "public.californians: 3 read, 2 written, 1 skipped" in site.run("sync", "-f", "people.yaml").stdout
    assert site.database.contents("californians") == ["(person_Eli,Eli,ELI)", "(person_Mika,Mika,MIKA)"]
    assert site.database.value("SELECT label FROM labels WHERE id = 'person_Eli'") == "Davis, CA"
    assert site.database.run("SELECT rows_read, rows_written FROM tidemark.run_table WHERE target_table ~ 'letters'") \
        == [(11, 11)]
    for _ in range(2):
        site.run("sync", "-f", "contacts.yaml")
        assert sorted(site.database.run("TABLE contacts")) == [("eli@example.com", "Eli Marsh", "basic", "example.com"),
                                                               ("noor@example.org", "Noor Aziz", "gold", "example.org")]


@pytest.mark.parametrize("into, message", [
    ({"condition": "stat = 'CA'"}, 'into.condition cannot be used: column "stat" does not exist'),
    ({"condition": "name"}, "must be type boolean"),
    ({"projection": {"n": "count(*) OVER ()"}}, "into.projection.n cannot be used: window functions are not allowed"),
    ({"projection": {"n": "1; DROP TABLE t"}}, "syntax error"),
    ({"transformer": "/bin/sh"}, "no executable file in this worker's --connectors folder"),
])
def test_a_mistake_is_found_before_any_row_is_read(job, into, message):
    job.source.run(PEOPLE)
    error = job.fails(table="t", into=into, status=2)
    assert message in error and "tidemark.yaml:" in error


@pytest.mark.parametrize("condition, message", [("state = ", "syntax error"), ("uper(state) = 'CA'", "function uper")])
def test_an_api_is_not_asked_for_rows_that_no_expression_could_take(job, condition, message):
    assert message in job.fails(source="api", into={"condition": condition}, status=2)
    assert not job.api.requests


def test_expressions_over_json_keep_their_types_from_run_to_run(job):
    into = {"key": "id", "mode": "merge", "condition": "n > 0 OR n IS NULL",
            "projection": {"id": "id", "twice": "n * 2"}}
    assert job.counts(source="api", into=into) == {} and not job.target.has("copy")
    for records in [{"id": 1, "n": 2}, {"id": 9, "n": 0}], [{"id": 2}], [], [{"id": 3, "n": 0.25}]:
        job.api.serve(records)
        job.sync()
    assert job.target.contents("copy") == ["(1,4)", "(2,)", "(3,0.50)"]


def test_a_projection_with_a_star_adds_and_replaces_columns_and_keeps_the_key(job):
    job.api.serve([{"id": 1, "email": "A@X", "net": 2}])
    job.sync(source="api", key="id", into={"projection": {"*": "*", "email": "lower(email)", "gross": "net * 2"}})
    job.target.run("ALTER TABLE copy ADD note text DEFAULT 'mine'")
    job.api.serve([{"id": 1, "email": "B@X", "net": 3, "tier": "gold"}])
    job.sync()
    assert job.target.run("TABLE copy") == [(1, "b@x", 3, 6, "mine", "gold")]

    job.api.serve([{"id": 1, "email": "B@X", "net": 3, "note": "theirs"}])
    assert "would overwrite your own column" in job.fails()


def test_one_read_feeds_several_tables_that_publish_together_and_refer_to_each_other(job):
    job.source.run(PEOPLE)
    job.target.run("CREATE TABLE states (id serial PRIMARY KEY, code text UNIQUE);"
                   "CREATE TABLE copy (id int PRIMARY KEY CHECK (id < 9), state_id int REFERENCES states)")
    job.write(table="t", watermark="xmin", into=[
        {"table": "states", "key": "code", "condition": "state IS NOT NULL", "projection": {"code": "state"}},
        {"table": "copy", "projection": {"id": "id", "state_id": "SELECT id FROM states WHERE code = source.state"}}])
    assert [(t["rows_written"], t["rows_skipped"], t["rows_superseded"]) for t in job.sync()["tables"]] == \
        [(4, 0, 0), (2, 1, 1)]
    assert job.target.run("SELECT c.id, code FROM copy c JOIN states s ON s.id = state_id ORDER BY 1") == \
        [(1, "CA"), (2, "NY"), (3, "CA")]
    job.source.run("INSERT INTO t VALUES (9, 'Late', 'TX')")
    assert "violates check constraint" in job.fails()
    assert len(rows(job, "states")) == 2


def test_collections_that_share_tables_in_opposite_orders_publish_at_once(job):
    job.source.run(PEOPLE)
    for n in range(4):
        tables = [{"table": name, "key": "id", "projection": {"id": f"id + {n} * 10"}} for name in ("a", "b")]
        job.others[f"{job.name}_{n}"] = {"source": "db", "target": "warehouse", "table": "t", "retries": 0,
                                         "into": tables[::-1] if n % 2 else tables, "before": "SELECT pg_sleep(0.1)"}
    job.write(table="t")
    job.site.run("sync", f"{job.name}_*")
    assert len(rows(job, "a")) == len(rows(job, "b")) == 16


@pytest.mark.parametrize("missing, counts", [(None, {"read": 2, "written": 2}),
                                             ("keep", {"read": 4, "written": 2, "unchanged": 2})])
def test_with_no_key_a_row_that_projects_like_an_old_one_is_added_once(job, missing, counts):
    job.source.run("CREATE TABLE t (at int, state text); INSERT INTO t VALUES (1, 'CA'), (1, 'CA')")
    job.sync(table="t", watermark="at", into={"projection": {"state": "state"}, "missing": missing})
    job.source.run("INSERT INTO t VALUES (1, 'CA'), (2, 'CA')")
    assert job.counts() == counts
    assert job.counts("--full") == {"read": 4, "unchanged": 4}


@pytest.mark.parametrize("shapes, projection, message", [
    ({"a": {"columns": {"x": "int"}, "into": {"shape": "b"}}, "b": {"columns": {"x": "int"}, "into": {"shape": "a"}}},
     {"x": "1"}, "leads round in a circle"),
    ({"a": {"columns": {"mail": "text"}, "into": {}}}, {"mial": "1"},
     'which the shape a does not. Did you mean "mail"?'),
    ({"a": {"columns": {"x": "int", "y": "int"}, "into": {}}}, {"x": "1"}, 'must fill "y" of the shape a'),
    ({"a": {"columns": {"x": "int"}, "into": {"key": "y"}}}, {"x": "1"}, 'shapes.a.into.key names "y", which is not'),
])
def test_cycles_and_mismatches_are_refused_before_anything_is_stored(bare, shapes, projection, message):
    bare.write({"shapes": shapes, "collections": {
        "c": {"source": "local", "table": "t", "into": {"shape": "a", "projection": projection}}}})
    assert message in bare.run("apply", status=2).stderr


@pytest.mark.parametrize("script, message", [
    ("read line; echo '{}'", "gave 1 lines for 4 rows"),
    ("sed 's/.*/oops/'", "each of which must be a line of JSON"),
    ("sed 's/.*/[1]/'", "its line 1 is not an object"),
    ("cat; echo it broke >&2; exit 3", "exited with status 3. Its standard error ended: it broke"),
    ("yes null", "lines for 4 rows"),
])
def test_a_transformer_that_misbehaves_never_passes_for_a_whole_one(job, script, message):
    job.source.run(PEOPLE)
    assert message in job.fails(table="t", into={"transformer": job.site.install(f"#!/bin/sh\n{script}")})


def test_a_transformer_that_gets_ahead_of_its_input_fails_whatever_the_count(job):
    # The first 200 rows do not fit in a pipe, so the 201st line comes back before the last row has been sent.
    job.source.run("CREATE TABLE t AS SELECT n AS id, repeat('x', 4000) AS pad FROM generate_series(1, 201) n")
    twice = job.site.install("#!/bin/sh\nsed p")
    assert "gave 201 lines for 200 rows" in job.fails(table="t", into={"transformer": twice})


def test_a_transformer_keeps_digits_buffers_as_it_likes_and_sees_no_secret(job):
    job.source.run("CREATE TABLE t AS SELECT n AS id, n + 0.000000000000000000001 AS exact "
                   "FROM generate_series(1, 9000) n")
    slurp = job.site.install("#!/bin/sh\nenv | grep -q CANARY || tac | tac")
    job.sync(table="t", into={"transformer": slurp, "key": "id"})
    assert sorted(job.target.run("SELECT id, exact FROM copy")) == sorted(job.source.run("TABLE t"))


def test_preview_shows_rows_and_rejections_and_stores_nothing(job):
    job.source.run(PEOPLE)
    job.write(table="t", batch_rows=1, into={"condition": "state = 'CA'", "projection": {"n": "6 / (id - 1)"}})
    preview, = job.site.json("preview", job.name)
    assert (preview["rows"], preview["skipped"]) == ([{"n": 3}], 2)
    assert [(r["record"]["name"], r["reason"]) for r in preview["rejected"]] == \
        [("Eli", 'column "n" is integer: division by zero')]
    job.api.serve([{"id": n, "state": "CA"} for n in range(2, 5000)])
    job.write(source="api", table=None, batch_rows=None)
    assert job.site.run("preview", job.name, "--limit", 2).stdout == \
        "public.copy: of 2 rows read, 0 skipped, 0 rejected\nn\nbigint\n6\n3\n"
    assert not job.target.value("SELECT count(*) FROM pg_namespace WHERE nspname = 'tidemark_load'")
    assert job.name not in job.site.run("status").stdout


def test_preview_takes_the_users_records_and_asks_the_source_nothing(job):
    job.write(source="api", key="id", exclude="ssn", into={"projection": {"*": "*", "twice": "n * 2"}})
    sample = job.site.folder / "sample.json"
    record = '{"id": 1, "n": 2, "ssn": "x", "lines": [{"id": 9}]}'
    for text in record, f"\ufeff[{record}]", f'{{"id": 1, "n": 0}}\r\n{record}\r\n':
        sample.write_text(text)
        preview, = job.site.json("preview", job.name, "--record", sample)
        assert preview["rows"] == [{"id": 1, "n": 2, "lines": [{"id": 9}], "twice": 4}]

    sample.write_text("id,n")
    assert "is not valid JSON" in job.site.run("preview", job.name, "--record", sample, status=1).stderr
    assert not job.api.requests


def test_one_odd_value_never_changes_what_an_expression_makes_of_other_rows(job):
    job.api.serve([{"id": 1, "zip": "94110"}, {"id": 2, "zip": "10001"}])
    job.sync(source="api", key="id", into={"condition": "zip = '94110'"})
    job.api.serve([{"id": 1, "zip": "94110"}, {"id": 3, "zip": 94110}])
    assert 'must give a type to "zip"' in job.fails(status=2)
    job.sync("--full", columns={"zip": "text"})
    assert rows(job) == [(1, "94110"), (3, "94110")]


def test_a_condition_is_put_to_the_newest_version_of_a_row(job):
    job.api.serve([{"id": 1, "state": "CA"}, {"id": 1, "state": "NY"}, {"id": 2, "state": "CA"}])
    assert job.counts(source="api", key="id", into={"condition": "state = 'CA'"}) == \
        {"read": 3, "written": 1, "skipped": 1, "superseded": 1}
    assert rows(job) == [(2, "CA")]
    assert "too partial" in job.fails(into={"condition": "state = 'CA'", "mode": "patch"}, status=2)


def test_a_shapes_default_fills_each_record_that_lacks_the_field(site, api):
    api.serve([{"id": 1, "tier": "gold"}, {"id": 2}, {"id": 3, "tier": None}])
    shape = {"columns": {"id": "int", "tier": {"type": "text", "default": "basic"}}, "into": {"table": "copy"}}
    site.write({"connections": {"api": {"type": "rest", "url": api.url}}, "shapes": {"s": shape},
                "collections": {"a": {"source": "api", "into": {"shape": "s"}}}})
    site.run("sync")
    assert site.database.contents("copy") == ["(1,gold)", "(2,basic)", "(3,)"]


def test_a_reference_may_be_to_a_table_that_the_same_run_makes(job):
    job.source.run(PEOPLE)
    job.sync(table="t", into=[
        {"table": "states", "key": "code", "condition": "state = 'NY'", "projection": {"code": "state", "id": "7"}},
        {"table": "copy", "projection": {"id": "id", "state": "SELECT id FROM states WHERE code = source.state"}}])
    assert job.target.run("SELECT * FROM copy WHERE state IS NOT NULL") == [(2, 7)]


def test_a_preview_has_the_types_of_the_users_table(job):
    job.source.run(PEOPLE)
    job.target.run("CREATE TABLE copy (id int, name varchar(3), state text)")
    job.write(table="t")
    assert "2 rejected" in job.site.run("preview", job.name).stdout


def test_a_preview_sends_no_control_character_to_the_terminal(job):
    job.write(query="""SELECT 'a' || chr(8) || chr(7) || chr(155) || 'z' AS U&"x\\001By" """)
    assert job.site.run("preview", job.name).stdout.splitlines()[1:] == ["x y", "text", "a   z"]
