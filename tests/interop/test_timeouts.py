"""transaction_timeout, which Debian's PostgreSQL is too old to have."""
import contextlib

import pytest

from tests.harness.pgbouncer import PgBouncer
from tests.interop.test_postgres_18 import Server18, move_source, move_target


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pooled"])
def test_a_transaction_timeout_cuts_neither_a_read_nor_a_publish(job, is_pooled):
    with Server18() as server, contextlib.ExitStack() as stack:
        move_source(job, server)
        move_target(job, server)
        server.admin("ALTER ROLE app SET transaction_timeout = '500ms'")
        if is_pooled:
            pooler = stack.enter_context(PgBouncer(server, pool_size=2))
            job.connections["db"]["url"] = pooler.url(job.source)
            job.connections["warehouse"]["url"] = pooler.url(job.target)

        job.sync(query="SELECT 1 AS id FROM pg_sleep(1)", after=["SELECT pg_sleep(1)"])

        assert job.target.contents("copy") == ["(1)"]
