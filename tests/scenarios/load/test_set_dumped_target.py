"""A set whose target was made by pg_dump, and so has the source's triggers, rules, partitions and inheritance."""
import subprocess

import pytest

from tests.harness.postgres import BIN

TRIGGERS = """
    CREATE TABLE a_total (id int PRIMARY KEY, n int); INSERT INTO a_total VALUES (1, 0);
    CREATE TABLE a_log (id int);
    CREATE TABLE orders (id int PRIMARY KEY, total int REFERENCES a_total DEFERRABLE INITIALLY DEFERRED, n int,
                         at timestamptz) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20);
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at = clock_timestamp(); RETURN NEW; END';
    CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE a_total SET n = n + 1; RETURN NEW; END';
    CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
    CREATE TRIGGER tally AFTER INSERT ON high FOR EACH ROW EXECUTE FUNCTION tally();
    ALTER TABLE high ENABLE ALWAYS TRIGGER tally;
    ALTER TABLE low DISABLE TRIGGER touch;
    CREATE TABLE notes (id int PRIMARY KEY);
    CREATE RULE logged AS ON INSERT TO notes DO ALSO INSERT INTO a_log VALUES (NEW.id);
    INSERT INTO orders VALUES (1, 1, 0), (11, 1, 0); INSERT INTO notes VALUES (1)"""
OWN_TRIGGER = """
    CREATE TABLE seen (id int);
    CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (NEW.id); RETURN NEW; END';
    CREATE TRIGGER see AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION see()"""
STATES = """SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal
            UNION SELECT 'notes', rulename, ev_enabled FROM pg_rewrite WHERE rulename = 'logged' ORDER BY 1, 2"""


def make_target(job, sql):
    job.source.run(sql)
    dump = subprocess.check_output([f"{BIN}/pg_dump", "--schema-only", "--no-owner", job.source.url])
    subprocess.run([f"{BIN}/psql", "-q", job.target.url], input=dump, capture_output=True, check=True)
    job.write(tables=["*"], watermark="xmin")


def assert_copied(job, *names):
    for name in names:
        assert job.target.contents(name) == job.source.contents(name), name


@pytest.mark.parametrize("land", ["together", "each"])
def test_the_triggers_of_the_source_do_not_fire_again_but_the_users_do(job, land):
    make_target(job, TRIGGERS)
    job.target.run(OWN_TRIGGER)
    states = job.target.run(STATES)
    assert job.sync(land=land)["notices"] == []
    assert_copied(job, "orders", "a_total", "notes", "a_log")

    job.source.run("UPDATE orders SET n = 1; INSERT INTO orders VALUES (12, 1, 0); INSERT INTO notes VALUES (2)")
    assert job.sync()["notices"] == []
    assert_copied(job, "orders", "a_total", "notes", "a_log")

    job.source.run("UPDATE orders SET n = 2")
    job.site.run("run", f"{job.name}.orders", "--wait")
    assert_copied(job, "orders")
    assert job.target.run(STATES) == states
    assert job.target.column("SELECT id FROM seen ORDER BY 1") == [1, 11, 12]


def test_no_copy_may_lie_within_another(job):
    def follow_remedy(remedy):
        assert job.site.run("sync", job.name, status=2).stderr.endswith(f"Run this in the target: {remedy}\n")
        job.target.run(remedy)

    make_target(job, """
        CREATE TABLE a (n int); CREATE TABLE b () INHERITS (a); CREATE TABLE c () INHERITS (b);
        INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); INSERT INTO c VALUES (3);
        CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT;
        INSERT INTO p VALUES (1), (2)""")
    follow_remedy("ALTER TABLE b NO INHERIT a")
    follow_remedy("ALTER TABLE c NO INHERIT b")
    job.sync()

    job.source.run("ALTER TABLE p DETACH PARTITION p1")
    follow_remedy("ALTER TABLE p DETACH PARTITION p1")
    job.sync()
    assert_copied(job, "a", "b", "c", "p", "p1")


def test_a_trigger_that_the_role_cannot_disable_is_named(job, server):
    make_target(job, """CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1);
        CREATE TRIGGER quiet BEFORE UPDATE ON a FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    server.admin("ALTER TABLE a OWNER TO postgres; GRANT ALL ON a TO app", job.target.name)
    assert "it has triggers or rules of the source (quiet)" in job.site.run("sync", job.name, status=1).stderr

    server.admin("ALTER TABLE a DISABLE TRIGGER quiet", job.target.name)
    job.sync()
    assert_copied(job, "a")


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_generated_column_must_come_out_as_the_source_has_it(job, key):
    make_target(job, f"""CREATE TABLE a (id int {key}, n int, twice numeric(5, 1) GENERATED ALWAYS AS (n * 2) STORED);
                         INSERT INTO a VALUES (1, 1), (2, 1), (3, NULL)""")
    job.sync()
    job.source.run("UPDATE a SET n = 4 WHERE id = 2")
    job.sync()

    job.source.run("ALTER TABLE a ALTER twice DROP EXPRESSION; UPDATE a SET twice = 7 WHERE id = 1")
    remedy = job.site.run("sync", job.name, status=1).stderr.partition("run this in the target: ")[2]
    assert remedy == 'ALTER TABLE "public"."a" ALTER "twice" DROP EXPRESSION\n'
    job.target.run(remedy)
    job.sync()
    assert_copied(job, "a")
