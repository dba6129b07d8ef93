"""A table set whose copies have foreign keys between them."""
import contextlib

import pytest

from tests.harness.waiting import wait_for

# Teams and people refer to each other. Notes have no key, and badges refer to a column that is not the key.
TABLES = """CREATE TABLE teams (id int PRIMARY KEY, code text UNIQUE, leader int NOT NULL);
            CREATE TABLE people (id int PRIMARY KEY, team int NOT NULL, n int);
            CREATE TABLE notes (person int);
            CREATE TABLE badges (id int PRIMARY KEY, code text);"""
ROWS = """INSERT INTO teams SELECT g, 'c' || g, g FROM generate_series(1, 5) g;
          INSERT INTO people SELECT g, 1 + (g - 1) % 5, 0 FROM generate_series(1, 10) g;
          INSERT INTO notes SELECT generate_series(1, 10); INSERT INTO badges VALUES (1, 'c1'), (2, 'c2');"""
NAMES = "teams", "people", "notes", "badges"
SWAP_CODES = ("UPDATE teams SET code = NULL WHERE id = 1; UPDATE teams SET code = 'c1' WHERE id = 2; "
              "UPDATE teams SET code = 'c2' WHERE id = 1")


@pytest.fixture
def app(job):
    job.source.run(TABLES + ROWS)
    job.target.run(TABLES)
    job.settings.update(tables=["public.*"], watermark="xmin")
    return job


def add_keys(job, action):
    actions = f"ON DELETE {action} ON UPDATE {action}"
    job.target.run(f"""ALTER TABLE teams ADD FOREIGN KEY (leader) REFERENCES people {actions};
                       ALTER TABLE people ADD FOREIGN KEY (team) REFERENCES teams {actions};
                       ALTER TABLE notes ADD FOREIGN KEY (person) REFERENCES people {actions} INITIALLY DEFERRED;
                       ALTER TABLE badges ADD CONSTRAINT "Code" FOREIGN KEY (code) REFERENCES teams (code) {actions};
                       COMMENT ON CONSTRAINT "Code" ON badges IS 'it''s mine'""")


def keys(job):
    return job.target.run("SELECT conname, pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint "
                          "WHERE contype = 'f' AND connamespace = 'public'::regnamespace ORDER BY 1")


def copies(database, names=NAMES):
    return {name: database.contents(name) for name in names}


def failure(job, **settings):
    job.write(**settings)
    return job.site.run("sync", job.name, status=1).stderr


@pytest.mark.slow_after_first
@pytest.mark.parametrize("action, land", [("NO ACTION", "together"), ("RESTRICT", "together"), ("CASCADE", "together"),
                                          ("SET NULL", "each")])
def test_consistent_rows_land_whatever_the_keys_are(app, action, land):
    add_keys(app, action)
    before = keys(app)

    # A reader with an open transaction would hold up a run that needed to lock readers out.
    with contextlib.closing(app.target.begin("LOCK teams, people, notes, badges IN ACCESS SHARE MODE")):
        for change in ["SELECT",
                       """INSERT INTO teams VALUES (6, 'c6', 11); INSERT INTO people VALUES (11, 6, 0);
                          INSERT INTO notes VALUES (11); DELETE FROM teams WHERE id = 5;
                          DELETE FROM people WHERE id = 5; DELETE FROM notes WHERE person = 5;
                          UPDATE people SET team = 6 WHERE id = 10""",
                       "UPDATE teams SET id = 40 WHERE id = 4; UPDATE people SET team = 40 WHERE team = 4",
                       """UPDATE teams SET code = 'x' WHERE id = 3; UPDATE teams SET code = 'c3' WHERE id = 6;
                          UPDATE teams SET code = 'c6' WHERE id = 3"""]:
            app.source.run(change)
            assert app.sync(land=land, timeout="20s")["notices"] == []
            assert copies(app.target) == copies(app.source)

    # The badges do not change, and the run leaves them out.
    app.source.run(SWAP_CODES)
    run = app.sync()
    assert ([table["target_table"] for table in run["tables"]], run["notices"]) == (["public.teams"], [])
    assert copies(app.target) == copies(app.source)
    assert app.sync()["rows_read"] == 0 and keys(app) == before


@pytest.mark.parametrize("land", ["together", "each"])
def test_a_cascade_never_spoils_a_copy_that_the_run_leaves_out(app, land):
    """Here it comes by way of a table of the user's own."""
    app.sync(land=land)
    app.target.run("""CREATE TABLE mine (code text PRIMARY KEY REFERENCES teams (code) ON DELETE CASCADE);
                      INSERT INTO mine VALUES ('c1'), ('c2'), ('c3');
                      ALTER TABLE badges ADD FOREIGN KEY (code) REFERENCES mine ON DELETE SET NULL""")
    app.source.run("DELETE FROM teams WHERE id = 3")
    app.sync()
    assert app.target.column("SELECT code FROM mine ORDER BY 1") == ["c1", "c2"]

    before = copies(app.target), keys(app)
    app.source.run("DELETE FROM teams WHERE id = 2")
    assert ("would change rows of badges" if land == "each" else "badges_code_fkey") in failure(app)
    assert (copies(app.target), keys(app)) == before


def test_a_row_that_meets_no_key_fails_the_run_or_is_rejected(app):
    add_keys(app, "NO ACTION")
    app.sync()
    app.source.run("""INSERT INTO badges VALUES (3, 'none'), (4, 'c6'); INSERT INTO teams VALUES (6, 'c6', 1);
                      ALTER TABLE teams ADD size int; ALTER TABLE badges ADD size int""")
    assert 'do not meet a foreign key of the target: insert or update on table "badges"' in failure(app)
    assert app.target.value("SELECT count(*) FROM teams") == 5

    assert f"1 table did not land, and the others did. {app.name}.badges: " in failure(app, land="each")
    assert app.target.contents("teams") == app.source.contents("teams")

    assert app.sync(land="together", max_rejected=1)["rows_rejected"] == 1
    assert app.target.column("SELECT id FROM badges ORDER BY 1") == [1, 2, 4]


def test_keys_of_partitions_and_to_partitioned_tables(job):
    job.source.run("""CREATE TABLE a (id int PRIMARY KEY, b int); CREATE TABLE b (id int PRIMARY KEY);
                      INSERT INTO a VALUES (1, 1), (2, 2); INSERT INTO b VALUES (1), (2)""")
    job.target.run("""CREATE TABLE b (id int PRIMARY KEY) PARTITION BY LIST (id);
                      CREATE TABLE b1 PARTITION OF b DEFAULT;
                      CREATE TABLE a (id int PRIMARY KEY, b int) PARTITION BY LIST (id);
                      CREATE TABLE a1 PARTITION OF a DEFAULT;
                      ALTER TABLE a1 ADD FOREIGN KEY (b) REFERENCES b ON DELETE CASCADE""")
    job.sync(tables=["a", "b"], watermark="xmin")
    job.source.run("DELETE FROM b WHERE id = 1")
    assert "a1_b_fkey" in failure(job)
    job.source.run("UPDATE a SET b = 2")
    job.sync()
    assert copies(job.target, "ab") == copies(job.source, "ab")


def test_a_run_that_must_drop_the_keys_lets_readers_through_while_it_waits(app):
    add_keys(app, "RESTRICT")
    app.sync()
    app.source.run(SWAP_CODES)
    with contextlib.closing(app.target.begin("TABLE teams")) as reader:
        run = app.start()
        wait_for(lambda: app.target.value("SELECT count(*) FROM pg_stat_activity "
                                          "WHERE datname = current_database() AND wait_event = 'PgSleep'"))
        assert [len(reader.contents(name)) for name in NAMES] == [5, 10, 10, 2]
    assert app.site.await_run(run)["state"] == "succeeded"
    assert copies(app.target) == copies(app.source)


def test_tenants_that_share_linked_tables(job):
    for tenant in "t1", "t2":
        job.source.run(f"""CREATE SCHEMA {tenant} CREATE TABLE a (id int PRIMARY KEY, b int)
                                                  CREATE TABLE b (id int PRIMARY KEY);
                           INSERT INTO {tenant}.a VALUES (1, 1), (2, 2); INSERT INTO {tenant}.b VALUES (1), (2)""")
    job.target.run("""CREATE TABLE b (tenant text, id int, PRIMARY KEY (tenant, id));
                      CREATE TABLE a (tenant text, id int, b int, PRIMARY KEY (tenant, id),
                                      FOREIGN KEY (tenant, b) REFERENCES b ON DELETE CASCADE)""")
    job.sync(tables=["t*.*"], watermark="xmin", into={"schema_column": "tenant"})
    job.source.run("UPDATE t1.b SET id = 3 WHERE id = 1; UPDATE t1.a SET b = 3 WHERE b = 1; "
                   "DELETE FROM t2.a WHERE id = 2; DELETE FROM t2.b WHERE id = 2")
    assert job.sync()["notices"] == []
    assert job.target.contents("a") == ["(t1,1,3)", "(t1,2,2)", "(t2,1,1)"]
    assert job.sync()["rows_read"] == 0
