"""Every site here starts out with the released program, and with nothing running."""
import pytest

from tests.harness.site import Site
from tests.upgrade.release import RELEASE


@pytest.fixture
def release():
    if not RELEASE.exists():
        pytest.skip("the release is not built. `make test-upgrade` builds it, if git's history has its commit")
    return RELEASE


@pytest.fixture
def site(release, tmp_path, new_database):
    with Site(tmp_path, new_database(), release) as site:
        site.env.update(TIDEMARK_CONNECTORS=str(site.connectors), TIDEMARK_FILES=str(site.files))
        site.run("migrate")
        yield site


@pytest.fixture
def bare(release, tmp_path):
    with Site(tmp_path, program=release) as site:
        yield site


@pytest.fixture
def job(own_job):
    return own_job
