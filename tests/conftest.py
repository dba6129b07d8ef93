import contextlib
import os
import shutil
import sqlite3

import pytest

from tests.harness.api import Api
from tests.harness.job import Job
from tests.harness.kafka import Kafka
from tests.harness.log import LogJob, LogServer
from tests.harness.mariadb import MariaDb
from tests.harness.postgres import Server
from tests.harness.site import Site


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run by `make test-slow`, and left out of `make test`")
    config.addinivalue_line("markers", "slow_after_first: every case of a parametrized scenario but the first is slow")


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("slow_after_first"):
            if item.function in seen:
                item.add_marker("slow")
            seen.add(item.function)


def folder_in_memory():
    """/dev/shm, unless it is as small as a container's. Making a database there takes a third of the time."""
    if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4 * 2**30:
        return "/dev/shm"
    return None


@pytest.fixture(scope="session")
def server():
    with Server(parent=folder_in_memory()) as server:
        yield server


@pytest.fixture
def new_database(server):
    made = []
    yield lambda: made.append(server.create_database()) or made[-1]
    for database in made:
        server.drop_database(database)


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture
def site(tmp_path, new_database):
    """An installation of the scenario's own, with nothing running."""
    with Site(tmp_path, new_database()) as site:
        yield site


@pytest.fixture
def bare(tmp_path):
    """A folder, and no variable set."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, server):
    """A coordinator and two workers, for scenarios that do them no harm."""
    with Site(tmp_path_factory.mktemp("cluster"), server.create_database()) as site:
        site.start_coordinators()
        site.start_workers(2)
        yield site


@pytest.fixture(autouse=True)
def forget_replication_slots(request):
    """The shared cluster outlives each scenario's source, and would warn later ones that it cannot drop the slot."""
    cluster = request.getfixturevalue("cluster") if "cluster" in request.fixturenames else None
    yield
    if isinstance(cluster, Site):  # the suite on Docker has a fixture of that name too
        cluster.database.run("DELETE FROM tidemark.replication_slot")


@pytest.fixture
def job(cluster, new_database, api):
    yield Job(cluster, new_database(), new_database(), api)
    cluster.check_sanitizers()


@pytest.fixture(scope="session")
def log_server():
    with LogServer(parent=folder_in_memory()) as server:
        yield server


@pytest.fixture
def log_job(cluster, log_server, new_database, api):
    source = log_server.create_database()
    yield LogJob(cluster, source, new_database(), api)

    # A database cannot be dropped while a session uses one of its slots, as a run's clean-up may still do.
    log_server.admin(f"ALTER DATABASE {source.name} ALLOW_CONNECTIONS false")
    log_server.admin(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{source.name}'")
    log_server.drop_database(source)
    cluster.check_sanitizers()


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.slow)], ids=["alone", "set"])
def either_job(request, log_job):
    """For LogJob.follow(): a table that stands alone, and then one of a set."""
    log_job.is_set = request.param
    return log_job


@pytest.fixture
def own_log_server(cluster, new_database, api):
    """Makes a server with some settings, which the scenario may harm. Returns it, and a LogJob that reads it."""
    with contextlib.ExitStack() as servers:
        def make(is_set, **settings):
            server = servers.enter_context(LogServer(settings, parent=folder_in_memory()))
            job = LogJob(cluster, server.create_database(), new_database(), api)
            job.is_set = is_set
            return server, job
        yield make
    cluster.check_sanitizers()


@pytest.fixture
def own_job(site, new_database, api):
    """A job on a site of its own."""
    return Job(site, new_database(), new_database(), api)


@pytest.fixture
def inbox(job):
    """A folder that the job reads its CSV files from."""
    folder = job.site.files / job.name
    folder.mkdir()
    job.connections["inbox"] = {"type": "files", "url": str(folder)}
    job.settings.update(source="inbox", files="*.csv", settle="0s")
    return folder


@pytest.fixture
def kafka():
    with Kafka(events=2) as kafka:
        yield kafka


@pytest.fixture(scope="session")
def mariadb():
    with MariaDb() as mariadb:
        yield mariadb


@pytest.fixture
def erp(job, mariadb):
    mariadb.run("DROP TABLE IF EXISTS t")
    job.connections["erp"] = {"type": "odbc", "url": mariadb.url}
    job.settings.update(source="erp", table="t")
    return mariadb


@pytest.fixture
def lite(job):
    path = job.site.files / f"{job.name}.db"
    job.connections["lite"] = {"type": "odbc", "url": f"Driver=SQLite3;Database={path}"}
    job.settings.update(source="lite", table="t")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        yield database
