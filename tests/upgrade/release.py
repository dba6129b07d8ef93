"""The released program that these tests start from, and the step from it to the present one."""
from tests.harness.site import PROGRAM, ROOT

RELEASE = ROOT / "build/upgrade/tidemark"


def upgrade(site):
    """From here on, the site's commands are those of the present program."""
    site.program = PROGRAM


def newest_target_version():
    return max(int(path.name.partition("_")[0]) for path in (ROOT / "migrations/target").glob("[0-9]*.sql"))


def assert_migrated(database):
    assert database.value("SELECT max(version) FROM tidemark_load.version") == newest_target_version()
