"""A plan may have several streams, each with a staging table of its own, and all are published together."""
import pytest


@pytest.fixture
def job(job):
    job.connections["log"] = {"type": "streams"}
    job.settings.update(source="log", into=[{"table": "copy"}, {"table": "lines"}])
    return job


@pytest.mark.parametrize("rows", [3, 40000])
def test_each_stream_lands_in_the_table_of_its_name(job, rows):
    """The larger size makes the writer turn from one stream to the other in mid-batch."""
    assert job.sync(rows=rows)["rows_read"] == 6 * rows
    assert job.target.run("SELECT count(*), max(id) FROM copy") == [(2 * rows, 2 * rows - 1)]
    assert job.target.run("SELECT item, count(DISTINCT order_id) FROM lines GROUP BY 1 ORDER BY 1") == \
        [("ink", 2 * rows), ("pen", 2 * rows)]


def test_a_stream_that_fails_keeps_the_others_from_landing(job):
    job.sync()
    job.target.run("ALTER TABLE lines ADD CHECK (order_id < 6)")
    assert "publishing to public.lines" in job.fails(rows=4)

    assert job.counts(rows=2)["deleted"] == 2 + 4
    assert job.target.value("SELECT count(*) FROM lines") == 8


def test_a_stream_needs_a_route(job):
    assert "has no entry for the source's table lines" in job.fails(into=[{"table": "copy"}], status=2)
