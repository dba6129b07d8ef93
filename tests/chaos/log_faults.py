"""Faults of the slots and the publications through which collections follow the log. See faults.py for their form."""
import contextlib
import signal

import psycopg2
import psycopg2.extras

from tests.chaos.faults import LOG_STEPS
from tests.harness.site import send

# Slots are busy for only a moment in each run, so the server itself keeps looking.
END_A_DECODER = """
DO $$ BEGIN
    FOR attempt IN 1..1000 LOOP
        PERFORM pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE active;
        IF FOUND THEN
            RETURN;
        END IF;
        PERFORM pg_sleep(0.001);
    END LOOP;
    RAISE 'no slot was in use';
END $$
"""


def administer(world, sql):
    """Returns whether the source has taken the statement. It may be down, and a slot may be in use or gone."""
    try:
        world.servers["source"].admin(f"SET lock_timeout = '1s'; {sql}", world.source_name)
    except psycopg2.Error:
        return False
    return True


def find_slots(world):
    """Each slot's name is that of its publication too."""
    with contextlib.suppress(psycopg2.Error):
        rows = world.servers["source"].admin("SELECT slot_name FROM pg_replication_slots ORDER BY 1")
        return [name for name, in rows]
    return []


def pick_slot(world):
    slots = find_slots(world)
    return slots and world.pick(slots)


def drop_slot(slot):
    return f"SELECT pg_drop_replication_slot('{slot}')"


def advance_slot(slot):
    return f"SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())"


def drop_publication(slot):
    return f"DROP PUBLICATION {slot}"


def break_log(world, slot, sql):
    with world.breaks.making(slot):
        return administer(world, sql)


def drop_a_replication_slot(world):
    if (slot := pick_slot(world)) and break_log(world, slot, drop_slot(slot)):
        yield 0


def advance_a_replication_slot(world):
    if (slot := pick_slot(world)) and break_log(world, slot, advance_slot(slot)):
        yield 0


def drop_a_publication(world):
    if (slot := pick_slot(world)) and break_log(world, slot, drop_publication(slot)):
        yield 0


def leave_a_table_out_for_a_while(world):
    """A run may put it back first."""
    if not (slot := pick_slot(world)):
        return
    listed = f"SELECT tablename FROM pg_publication_tables WHERE pubname = '{slot}' ORDER BY 1"
    with contextlib.suppress(psycopg2.Error, IndexError):
        table, = world.random.choice(world.servers["source"].admin(listed, world.source_name))
        if break_log(world, slot, f"ALTER PUBLICATION {slot} DROP TABLE {table}"):
            yield world.random.uniform(0.1, 0.5)
            break_log(world, slot, f"ALTER PUBLICATION {slot} ADD TABLE {table}")


def publish_only_deletes_for_a_while(world):
    if (slot := pick_slot(world)) and break_log(world, slot, f"ALTER PUBLICATION {slot} SET (publish = 'delete')"):
        with world.claim(slot):
            yield world.random.uniform(0.1, 0.5)
            mend = f"ALTER PUBLICATION {slot} SET (publish = 'insert, update, delete, truncate')"
            while not break_log(world, slot, mend):
                yield 0.2


def break_the_log_at_a_step(world):
    """Nothing tells which collection the stopped process works for, so this strikes them all."""
    if pid := world.catch(world.random.choice([*LOG_STEPS, "publish", "committing"])):
        spell = world.random.choice([drop_slot, advance_slot, advance_slot, drop_publication])
        with world.claim(world.site.owner_of(pid)):
            for slot in find_slots(world):
                if slot not in world.claimed:
                    break_log(world, slot, spell(slot))
            yield 0.2
            send(pid, signal.SIGCONT)


def hold_a_replication_slot(world):
    """Another program attaches to it, and confirms nothing."""
    if not (slot := pick_slot(world)):
        return
    with world.claim(slot), contextlib.suppress(psycopg2.Error):
        holder = psycopg2.connect(world.urls["source"], connection_factory=psycopg2.extras.LogicalReplicationConnection)
        with contextlib.closing(holder):
            holder.cursor().start_replication(slot, options={"proto_version": "1", "publication_names": slot})
            yield world.random.uniform(0.5, 5)


def end_a_decoding_session(world):
    if administer(world, END_A_DECODER):
        yield 0


WEIGHTS = {drop_a_replication_slot: 0.5, advance_a_replication_slot: 0.5, drop_a_publication: 0.3,
           leave_a_table_out_for_a_while: 0.5, publish_only_deletes_for_a_while: 0.3, break_the_log_at_a_step: 1,
           hold_a_replication_slot: 0.7, end_a_decoding_session: 1}
