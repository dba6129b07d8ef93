"""What else happens in the one transaction of a table set: its locks, and the user's own SQL."""
import signal

import pytest

from tests.harness.postgres import Server
from tests.harness.site import send

SMALL_LOCK_TABLE = {"fsync": "off", "autovacuum": "off", "max_locks_per_transaction": 10, "max_connections": 12}
REMEDIES = "Raise its max_locks_per_transaction, or set land: each"


@pytest.mark.slow
def test_a_lock_table_that_is_too_small_is_named_with_both_remedies(job):
    job.source.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL); "
                   "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
    with Server(SMALL_LOCK_TABLE) as server:
        target = server.create_database()
        job.connections["warehouse"]["url"] = target.url
        job.write(tables=["a", "b"], watermark="xmin")

        # These use up the lock table at a chosen place. The first is within the try at renaming staging into place.
        server.admin("""CREATE FUNCTION take_locks() RETURNS bool LANGUAGE sql
                        AS 'SELECT count(pg_advisory_xact_lock(g)) > 0 FROM generate_series(1, 100000) g';
                        CREATE FUNCTION on_definition() RETURNS event_trigger LANGUAGE plpgsql
                        AS $$BEGIN
                            IF to_regclass('public.a') IS NOT NULL THEN PERFORM public.take_locks(); END IF;
                        END$$;
                        CREATE EVENT TRIGGER greedy ON ddl_command_end EXECUTE FUNCTION on_definition()""", target.name)
        assert REMEDIES in job.site.run("sync", job.name, status=2).stderr
        server.admin("DROP EVENT TRIGGER greedy", target.name)
        job.sync()

        job.source.run("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
        target.run("ALTER TABLE b ADD CHECK (id < 2 OR public.take_locks())")
        assert REMEDIES in job.site.run("sync", job.name, status=2).stderr
        job.write(max_rejected=5)
        assert REMEDIES in job.site.run("sync", job.name, status=2).stderr
        target.run("ALTER TABLE b ADD FOREIGN KEY (id) REFERENCES a")
        assert REMEDIES in job.site.run("sync", job.name, status=2).stderr
        assert target.contents("a") == ["(1)"]


@pytest.fixture
def tallied(job):
    """A set whose `after` writes a column of the user's own in the table a, whichever tables have changed."""
    job.source.run("CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a SELECT generate_series(1, 20); "
                   "CREATE TABLE b (LIKE a INCLUDING ALL)")
    job.sync(tables=["a", "b"], watermark="xmin",
             after=["ALTER TABLE a ADD IF NOT EXISTS tally int", "UPDATE a SET tally = (SELECT count(*) FROM b)"])
    return job


def test_after_may_write_a_table_that_the_run_has_left_out(tallied):
    for count, land in enumerate(["together", "together", "each", "each"], 1):
        tallied.source.run("INSERT INTO b VALUES (%s)", count)
        run = tallied.sync(land=land)
        assert (run["rows_read"], run["notices"], len(run["tables"])) == (1, [], 1)
        assert tallied.target.column("SELECT DISTINCT tally FROM a") == [count]


def test_after_hides_no_damage_that_is_done_during_the_run(tallied):
    tallied.site.arm("publish")
    run = tallied.start()
    publisher = tallied.site.await_hit("publish")
    tallied.target.run("DELETE FROM a WHERE id = 1")
    send(publisher, signal.SIGCONT)
    tallied.site.await_run(run)

    tallied.sync()
    assert tallied.target.value("SELECT count(*) FROM a") == 20


def test_no_table_leaves_a_savepoint_open(job):
    job.source.run("CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a VALUES (1, 1); "
                   "CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a")
    job.sync(tables=["a", "b"], watermark="xmin", max_rejected=5)

    # A savepoint under which anything was written keeps the lock on its own id until it is released.
    job.source.run("ALTER TABLE a ALTER n TYPE bigint; UPDATE a SET n = 2; UPDATE b SET n = 2")
    job.sync(after=["CREATE TABLE held AS SELECT count(*) FROM pg_locks "
                    "WHERE locktype = 'transactionid' AND pid = pg_backend_pid()"])
    assert job.target.value("TABLE held") == 1
