"""A live write to PostgreSQL applies many rows at once, with the outcome of applying each in turn."""
import json
import random
import re

import pytest

from tests.harness.postgres import Database

TABLE = """CREATE TYPE mood AS ENUM ('good');
           CREATE TABLE owner (id int PRIMARY KEY); INSERT INTO owner VALUES (1);
           CREATE TABLE t (id int PRIMARY KEY, page numeric(5, 2) CHECK (page < 900), run text NOT NULL DEFAULT 'none',
                           detail real, "it's" date, mood mood, owner int REFERENCES owner)"""
FLAWS = [
    ({"id": "x"}, 'invalid input syntax for type integer: "x"'),
    ({"page": "1.005"}, "a column cannot hold its value exactly"),
    ({"detail": 16777217}, "a column cannot hold its value exactly"),
    ({"it's": "2024-01-31T10:00"}, "a column cannot hold its value exactly"),
    ({"page": 901}, 'new row for relation "t" violates check constraint "t_page_check"'),
    ({"run": None}, 'null value in column "run" of relation "t" violates not-null constraint'),
    ({"mood": "bad"}, 'invalid input value for enum mood: "bad". If the value is right, give the enum that label with '
                      "ALTER TYPE: by RENAME VALUE if it has been renamed, and otherwise by ADD VALUE"),
    ({"owner": 2}, 'insert or update on table "t" violates foreign key constraint "t_owner_fkey". Key (owner)=(2) is '
                   'not present in table "owner".'),
    ({"z": 1}, 'the table has no column "z"'),
]


def write(job, rows, *flags):
    """Returns {line: reason} for the rows that are refused."""
    job.write(table="t")
    job.site.run("apply")
    _, last = job.site.stream("row.write", collection=job.name, remove="--remove" in flags,
                              rows=[json.dumps(row, indent=number % 2 or None) for number, row in enumerate(rows)])
    assert last["result"]["written"] + len(last["result"]["refused"]) == len(rows)
    return {refusal["row"]: refusal["reason"] for refusal in last["result"]["refused"]}


def test_repeated_keys_other_fields_and_bad_rows_end_as_if_each_row_were_alone(job):
    job.source.run(TABLE)
    chance = random.Random(1)
    rows, reasons, expected = [], {}, {}
    for line in range(1, 2501):
        row = {"id": chance.randrange(1500), "page": line % 800, "run": f"r{line}", "detail": 0.5, "it's": "2024-01-31",
               "mood": "good", "owner": 1}
        if line > 2000:
            row = {name: value for name, value in row.items() if name == "id" or chance.random() < 0.6}
        if chance.random() < 0.03:
            flaw, reasons[line] = chance.choice(FLAWS)
            row.update(flaw)
        else:
            expected[row["id"]] = {"page": None, "run": "none", **expected.get(row["id"], {}), **row}
        rows.append(row)

    assert write(job, rows) == reasons and len(set(reasons.values())) == 7
    assert job.source.run("SELECT id, page, run FROM t ORDER BY id") == \
        [(key, row["page"], row["run"]) for key, row in sorted(expected.items())]

    removals = [{"id": key} for key in range(1, 1500)] + [{"id": 1}, {"id": "x"}, {"run": "none"}]
    assert write(job, removals, "--remove") == {1501: FLAWS[0][1], 1502: "it has no value for its key, id"}
    assert job.source.column("SELECT id FROM t") == [0] * (0 in expected)


@pytest.mark.parametrize("schema, rows, refused, contents", [
    pytest.param("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)",
                 [{"id": 1, "boss": 2}, {"id": 2, "boss": 2}], [1], ["(2,2)"], id="a reference to a later row"),
    pytest.param("CREATE TABLE t (id int PRIMARY KEY, mail text UNIQUE); INSERT INTO t VALUES (2, 'a')",
                 [{"id": 1, "mail": "a"}, {"id": 2, "mail": "b"}, {"id": 3, "mail": "a"}], [1], ["(2,b)", "(3,a)"],
                 id="a value that a later row frees"),
    pytest.param("CREATE TABLE t (id serial PRIMARY KEY, n int CHECK (n > 0))",
                 [{"n": 1}, {"n": 0}, {"n": 3}], [2], ["(1,1)", "(3,3)"], id="a sequence"),
    pytest.param("CREATE TABLE t (id numeric PRIMARY KEY, n int)",
                 [{"id": 1, "n": 1}, {"id": "1.0", "n": 2}], [], ["(1,2)"], id="one key in two spellings"),
    pytest.param("CREATE TABLE base (n int); CREATE VIEW t AS SELECT n FROM base WHERE n > 0 WITH CHECK OPTION",
                 [{"n": 1}, {"n": 0}, {"n": 3}], [2], ["(1)", "(3)"], id="a view"),
    pytest.param("CREATE TABLE t (n int)", [{"n": 1}, {"n": 1}], [], ["(1)", "(1)"], id="no key"),
    pytest.param("""CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
                    CREATE TABLE part PARTITION OF t DEFAULT;
                    CREATE FUNCTION needs_company() RETURNS trigger LANGUAGE plpgsql AS
                        $$ BEGIN IF NEW.id = 0 AND count(*) < 2 FROM t THEN RAISE 'early'; END IF; RETURN NULL; END $$;
                    CREATE TRIGGER h AFTER INSERT ON part FOR EACH ROW EXECUTE FUNCTION needs_company()""",
                 [{"id": 0}, {"id": 1}], [1], ["(1)"], id="a partition's trigger that reads the table"),
])
def test_a_table_that_can_tell_gets_its_rows_in_order(job, schema, rows, refused, contents):
    job.source.run(schema)
    assert list(write(job, rows)) == refused
    assert job.source.contents("t") == contents


def test_a_removal_does_not_round_its_key_to_that_of_another_row(job):
    job.source.run("CREATE TABLE t (id numeric(5, 2) PRIMARY KEY); INSERT INTO t VALUES (1.01), (2)")
    assert write(job, [{"id": "1.005"}, {"id": 2}], "--remove") == {1: "a column cannot hold its value exactly"}
    assert job.source.contents("t") == ["(1.01)"]


def test_a_failure_names_the_first_line_that_was_not_written(job):
    job.source.run("""CREATE TABLE t (id int PRIMARY KEY);
                      CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
                      CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 250) EXECUTE FUNCTION stop()""")
    job.write(table="t", live={"into": {"batch_rows": 100}})
    done = job.site.run("write", job.name, stdin="\n".join(f'{{"id": {n}}}' for n in range(1, 401)), status=1)
    assert done.stdout == "200 written, 0 refused\n" and "from line 201 on" in done.stderr
    assert job.source.value("SELECT count(*) FROM t") == 200


def test_the_ids_that_a_source_assigns_are_printed_by_line(job):
    job.api.serve(lambda request: {"number": 100 + json.loads(request.body)["id"]})
    into = {"create": {"path": "/items"}, "remote_id": "body.number", "request": {"path": "/items/${remote_id}"}}
    job.write(source="api", request={"path": "/items"}, key="number", live={"into": into})
    assert job.site.run("write", job.name, stdin='\n{"id": 7}').stdout == \
        'line 2 has the id "107"\n1 written, 0 refused\n'
    printed = job.site.run("write", job.name, "--json", stdin='{"id": 8}').stdout
    assert json.loads(printed.splitlines()[0]) == {"line": 1, "id": "108"}


def test_a_character_that_the_database_lacks_refuses_only_its_row(job, server):
    name = f"latin_{job.name}"
    server.admin(f"CREATE DATABASE {name} OWNER app ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    latin = Database(server.url(name))
    latin.run("CREATE TABLE t (id int PRIMARY KEY, name text)")
    latin.close()
    job.connections["db"]["url"] = latin.url
    job.write(table="t")
    lines = [json.dumps({"id": n, "name": "🌱" if n in (3, 9) else "é"}, ensure_ascii=False) for n in range(1, 21)]
    done = job.site.run("write", job.name, stdin="\n".join(lines), status=1)
    assert done.stdout == "18 written, 2 refused\n" and re.findall(r"line (\d+) was", done.stderr) == ["3", "9"]


def test_no_kind_of_column_rounds_a_value_and_one_that_is_left_out_is_not_checked(job):
    job.source.run("""CREATE DOMAIN label AS text NOT NULL DEFAULT 'none';
                      CREATE TABLE t (id int PRIMARY KEY, gone int, label label, list numeric(4, 1)[], cost money,
                                      span interval second(0), at time(0));
                      ALTER TABLE t DROP gone""")
    rounded = [{"list": [1.26]}, {"cost": 1.005}, {"span": "1.6 seconds"}, {"at": "10:00:00.7"}]
    exact = {"list": [1.20, None], "cost": 1.5, "span": "PT2S", "at": "10:00"}
    refusals = write(job, [{"id": 1, **row} for row in [*rounded, exact]])
    assert refusals == dict.fromkeys([1, 2, 3, 4], "a column cannot hold its value exactly")
    assert job.source.contents("t") == ['(1,none,"{1.2,NULL}",$1.50,00:00:02,10:00:00)']


def test_a_time_that_is_finer_than_a_microsecond_is_refused(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, plain timestamp, clock time, times time[])")
    fine, whole = "10:00:00.123456789", "10:00:00.123456000"
    rounded = [{"at": f"2024-01-31T{fine}Z"}, {"plain": f"2024-01-31 {fine}"}, {"clock": fine}, {"times": [fine]}]
    exact = {"at": f"2024-01-31T{whole}Z", "clock": whole}
    refusals = write(job, [{"id": 1, **row} for row in [*rounded, exact]])
    assert refusals == dict.fromkeys([1, 2, 3, 4], "a column cannot hold its value exactly")
    assert job.source.contents("t") == ['(1,"2024-01-31 10:00:00.123456+00",,10:00:00.123456,)']
