"""A library that announces its Arrow columns, and so is read as binary rows."""
import subprocess

import pytest

from tests.harness.connectors import FIXTURES, await_connector
from tests.harness.site import ROOT


@pytest.fixture
def typed(job):
    library = job.site.folder / f"{job.name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-I.", "-Iworker/connectors/external", FIXTURES / "typed.c",
                    "-o", library], check=True, cwd=ROOT)
    library.rename(job.site.connectors / library.name)
    await_connector(job.site, job.name)
    job.connections[job.name] = {"type": job.name}
    job.write(source=job.name, rows=10)
    return job


def test_announced_columns_keep_their_types_in_every_kind_of_read(typed):
    job, site = typed, typed.site
    job.write(watermark="step", window={"lookback": "1"})
    assert "1970-01-01 00:00:01.5+00" in site.run("preview", job.name).stdout
    assert job.rows("--where", "id=3", "--select", "name,price") == [{"name": "item\n3", "price": "3.03"}]
    site.run("connector", "test", job.name)

    assert job.counts(rows=3000) == {"read": 3000, "written": 3000}
    assert list(job.target.types("copy").values()) == \
        ["bigint", "text", "text", "timestamp with time zone", "numeric(12,2)", "double precision"]
    assert job.counts(rows=3002)["read"] == 4
    assert job.checkpoint()["watermark"] == {"step": 3002}
    assert job.target.run("SELECT * FROM copy ORDER BY id") == job.target.run("""
        SELECT n, n::text, E'item\\n' || n, to_timestamp(n * 1.5), n * 1.01, n::float8 / 10
        FROM generate_series(1, 3002) n""")

    site.run("verify", job.name)
    job.target.run("UPDATE copy SET price = 0 WHERE id = 7")
    site.run("verify", job.name, status=1)


def test_the_highest_watermark_of_a_typed_row_wins(typed):
    typed.sync(watermark="step", quirk="versions")
    assert typed.target.value("SELECT step FROM copy WHERE id = 9") == "10"

    # The source now lags, and has only the version before.
    typed.sync(rows=9)
    assert typed.target.value("SELECT step FROM copy WHERE id = 9") == "10"


@pytest.mark.slow
def test_a_bad_typed_row_is_rejected_or_repaired(typed):
    def letters():
        return typed.target.column("SELECT reason FROM tidemark_load.dead_letter")

    assert "bad_characters: replace" in typed.fails(quirk="latin1")
    assert "bad_characters: replace" in typed.query(status=1).stderr
    assert typed.counts(max_rejected=1) == {"read": 10, "written": 9, "rejected": 1}
    typed.sync(bad_characters="replace")
    assert typed.target.value("SELECT name FROM copy WHERE id = 2") == "caf\ufffd"

    assert typed.counts(quirk="reject")["rejected"] == 1
    assert any("rejected by the connector: torn" in reason for reason in letters())
    typed.site.run("dead-letters", "replay", typed.name)
    assert typed.target.column("SELECT id FROM copy ORDER BY id") == list(range(1, 11))


@pytest.mark.slow
def test_rows_that_do_not_fit_the_announced_columns_never_land(typed):
    for quirk, message in {
        "renamed": 'has the column "rate", which its schema hook did not announce',
        "fewer": 'lacks the column "ratio"',
        "retyped": 'has the column "id" as double precision, but its schema hook announced bigint',
        "short": "a batch that does not fit the stream's own schema",
        "json": "it sent a row as JSON",
    }.items():
        assert message in typed.fails(quirk=quirk)

    typed.write(quirk="overlap")
    assert "both gave the row id=1" in typed.site.run("connector", "test", typed.name, status=1).stdout
