"""`watermark: log`: a slot that is lost, moved or held, and servers that fail or are restored."""
import signal

import psycopg2.extras
import pytest

from tests.harness.log import LogServer
from tests.harness.pgbouncer import PgBouncer
from tests.harness.postgres import Database, Server
from tests.harness.site import send
from tests.harness.waiting import wait_for

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT k, 0 FROM generate_series(1, 19) k"

# The log gives one row for it.
WORK = "UPDATE t SET n = n + 1 WHERE id = 1; DELETE FROM t WHERE id = (SELECT max(id) FROM t)"

both_shapes = pytest.mark.parametrize("is_set", [False, True], ids=["alone", "set"])


def follow_and_rest(job, **settings):
    """Returns the name of the slot, once nothing is using it."""
    job.follow(PLAIN, **settings)
    job.await_clean_up()
    return job.slots()[0]


def reconnect(job):
    job.source.connection = Database(job.source.url).connection


def assert_starts_over(job, notice):
    job.assert_reads_whole(None, notice, others_too=True)
    job.assert_follows(WORK, 1)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("harm, notice", [
    ("SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())", "moved past the checkpoint"),
    ("SELECT pg_drop_replication_slot('{slot}')", "slot was gone"),
    ("SELECT pg_drop_replication_slot('{slot}'), pg_create_logical_replication_slot('{slot}', 'pgoutput')",
     "moved past the checkpoint"),
], ids=["advanced", "dropped", "made_again"])
def test_a_slot_that_lacks_changes_leads_to_a_complete_read(either_job, harm, notice):
    job = either_job
    slot = follow_and_rest(job)
    job.source.run(WORK)
    job.source.run(harm.format(slot=slot))
    assert_starts_over(job, notice)


@pytest.mark.slow
def test_a_slot_that_is_moved_between_the_plan_and_the_read(either_job):
    job = either_job
    slot = follow_and_rest(job)
    job.source.run(WORK)
    job.site.arm("read")
    run = job.start()
    reader = job.site.await_hit("read")
    job.source.run("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", slot)
    send(reader, signal.SIGCONT)

    assert "moved past the checkpoint" in " ".join(job.site.await_run(run)["notices"])
    job.assert_same("t")


def test_the_slot_stays_until_the_changes_have_landed(either_job):
    job = either_job
    follow_and_rest(job)
    landed = job.landed_position()
    job.target.run("ALTER TABLE t ADD CONSTRAINT zero CHECK (n = 0)")
    job.source.run(WORK)
    for _ in range(2):
        assert "zero" in job.error()
        assert job.slot_position() == landed

    job.target.run("ALTER TABLE t DROP CONSTRAINT zero")
    job.assert_follows(None, 1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["verify"], ["run", "--wait", "--column", "id", "--to", "9"]], ids=lambda f: f[0])
def test_a_run_that_keeps_the_checkpoint_keeps_the_slot_too(either_job, flags):
    job = either_job
    follow_and_rest(job)
    landed = job.landed_position()
    job.source.run("UPDATE t SET n = 1 WHERE id = 5")
    job.site.run(flags[0], job.name, *flags[1:])
    assert job.slot_position() == job.landed_position() == landed
    job.catch_up()
    job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_range_doubles_no_row_that_the_log_has_yet_to_give(either_job):
    job = either_job
    job.follow("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1)")
    job.source.run("INSERT INTO t VALUES (2)")
    run = job.site.rpc("run.start", collection=job.name, column="n", to="9")["run"]
    job.site.await_run(run)
    job.catch_up()


@pytest.mark.slow
def test_a_quiet_database_lets_go_of_the_log_of_a_busy_one(either_job, log_server):
    job = either_job
    follow_and_rest(job)
    log_server.admin("CREATE TABLE busy AS SELECT generate_series(1, 10000); DROP TABLE busy")
    end = job.source.value("SELECT pg_current_wal_lsn() - '0/0'")

    def has_let_go():
        log_server.admin("CHECKPOINT")
        assert job.counts() == {}
        job.await_clean_up()
        return job.source.value("SELECT restart_lsn - '0/0' >= %s FROM pg_replication_slots "
                                "WHERE database = current_database()", end)
    wait_for(has_let_go)


def hold_slot(job, slot, application_name):
    holder = psycopg2.connect(job.source.url, application_name=application_name,
                              connection_factory=psycopg2.extras.LogicalReplicationConnection)
    holder.cursor().start_replication(slot, options={"proto_version": "1", "publication_names": slot})
    return holder


@pytest.mark.slow
def test_the_session_of_an_earlier_run_that_holds_the_slot_is_ended(either_job):
    job = either_job
    slot = follow_and_rest(job)
    token = job.target.value("SELECT max(token) FROM tidemark_load.receipt")
    holder = hold_slot(job, slot, f"tidemark read {slot.rpartition('_')[2]} {token} 1")
    job.assert_follows(WORK, 1)
    holder.close()


@pytest.mark.slow
def test_a_strangers_session_that_holds_the_slot_is_named_and_left_alone(log_job):
    job = log_job
    holder = hold_slot(job, follow_and_rest(job), "stranger")
    job.source.run(WORK)
    assert f"PID {holder.get_backend_pid()}" in job.error()

    holder.close()
    job.assert_follows(None, 1)


@pytest.mark.slow
def test_a_target_that_is_restored_gets_what_it_has_lost(either_job, tmp_path):
    job = either_job
    with Server() as target_server:
        job.target = target_server.create_database()
        job.connections["warehouse"]["url"] = job.target.url
        job.follow(PLAIN)
        target_server.save_cold_copy(tmp_path / "copy")
        job.target = Database(job.target.url)
        job.assert_follows(WORK, 1)

        target_server.restore_cold_copy(tmp_path / "copy")
        job.target = Database(job.target.url)
        assert job.catch_up(retries=2)[0] == 18
        job.assert_follows(WORK, 1)


@pytest.mark.slow
@both_shapes
def test_a_slot_that_has_lost_its_log(own_log_server, is_set):
    server, job = own_log_server(is_set, max_slot_wal_keep_size="1MB", wal_keep_size=0)
    follow_and_rest(job)

    def is_lost():
        job.source.run("UPDATE t SET n = n + 1")
        server.admin("SELECT pg_switch_wal(); CHECKPOINT")
        return job.source.value("SELECT wal_status = 'lost' FROM pg_replication_slots")
    wait_for(is_lost)
    job.source.run(WORK)
    assert_starts_over(job, "max_slot_wal_keep_size")


@pytest.mark.slow
@both_shapes
def test_a_restart_costs_nothing_and_a_crash_or_a_restore_a_complete_read(own_log_server, is_set, tmp_path):
    server, job = own_log_server(is_set)
    follow_and_rest(job)
    job.source.run(WORK)
    server.save_cold_copy(tmp_path / "copy")
    reconnect(job)
    job.assert_follows(None, 1)
    job.assert_follows(WORK, 1)

    # The restored server goes on past the checkpoint's position, with other changes.
    landed = job.landed_position()
    server.restore_cold_copy(tmp_path / "copy")
    reconnect(job)
    while job.source.value("SELECT pg_current_wal_lsn() - '0/0' < %s + 100000", landed):
        job.source.run("UPDATE t SET n = n + 1 WHERE id = 2")
    assert_starts_over(job, "restored")

    job.source.run(WORK)
    server.crash()
    server.start()
    reconnect(job)
    assert_starts_over(job, "crash")


@pytest.mark.slow
@both_shapes
def test_a_failover_to_a_standby_that_lacks_the_last_changes(own_log_server, is_set):
    primary, job = own_log_server(is_set)
    follow_and_rest(job)
    with LogServer(primary=primary) as standby:
        standby.stop()
        job.assert_follows(WORK, 1)
        primary.crash()
        standby.start()
        job.source.url = job.connections["db"]["url"] = standby.url(job.source.name)
        reconnect(job)
        assert "is a standby" in job.error()

        standby.promote()
        job.source.run("UPDATE t SET n = 7 WHERE id = 2")
        job.assert_reads_whole(None, "failed over", others_too=True)
        job.assert_follows(WORK, 1)


@pytest.mark.slow
def test_a_pooler_in_transaction_mode(either_job, log_server):
    job = either_job
    with PgBouncer(log_server, pool_size=4) as pooler:
        job.connections["db"]["url"] = pooler.url(job.source)
        job.follow(PLAIN, batch_rows=5)
        job.source.run("SET synchronous_commit = off")
        job.assert_follows(WORK, 1)
        job.assert_reads_whole("ALTER TABLE t ADD extra int", "columns have changed")
        job.assert_follows(WORK, 1)
        job.await_clean_up()


@pytest.mark.slow
def test_a_source_that_has_room_for_one_session(either_job):
    job = either_job
    job.source.run(f"ALTER DATABASE {job.source.name} CONNECTION LIMIT 2")  # the test has the other
    job.follow(PLAIN, batch_rows=5)

    job.assert_follows(f"SET synchronous_commit = off; {WORK}", 1)
