"""A PostgreSQL whose messages are in another language. No decision may rest on their words."""
import psycopg2
import pytest

from tests.harness.job import Job
from tests.harness.postgres import Server


@pytest.fixture(scope="module")
def german_server():
    with Server(language="de") as server:
        with pytest.raises(psycopg2.Error, match="existiert nicht"):
            server.admin("TABLE missing")
        yield server


@pytest.fixture
def job(cluster, german_server, api):
    return Job(cluster, german_server.create_database(), german_server.create_database(), api)


def test_an_expression_may_read_the_table_of_an_earlier_route(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'Ada')")
    name = "(SELECT name FROM people WHERE people.id = source.id)"
    job.sync(table="t", into=[{"table": "people"},
                              {"table": "copy", "key": "id", "projection": {"id": "id", "name": name}}])
    job.assert_copied()


def test_a_table_that_no_earlier_route_makes_is_a_mistake(job):
    job.source.run("CREATE TABLE t (id int PRIMARY KEY)")
    into = [{"table": "people"}, {"table": "copy", "condition": "id IN (SELECT id FROM poeple)"}]
    assert "poeple" in job.fails(table="t", into=into, status=2)


@pytest.mark.parametrize("condition", ["id >", "lowr(name) = 'a'", "count(id) > 1", "id::integr > 1"])
def test_an_api_is_not_asked_for_rows_that_no_expression_could_take(job, condition):
    message = job.fails(source="api", into={"condition": condition}, status=2)
    assert "condition cannot be used" in message
    assert not job.api.requests
