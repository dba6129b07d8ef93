"""Schema tidemark_load has a version, and changes only by migrations."""
from tests.harness.site import ROOT

MIGRATIONS = sorted((ROOT / "migrations/target").glob("*.sql"))
LATEST = int(MIGRATIONS[-1].name[:4])


def test_a_new_target_gets_the_latest_version(job):
    job.sync(query="SELECT 1 AS id")
    assert job.target.run("SELECT version FROM tidemark_load.version") == [(LATEST,)]


def test_a_schema_of_version_1_is_migrated_by_a_run_and_not_by_a_preview(job):
    job.target.run("CREATE SCHEMA tidemark_load;" + MIGRATIONS[0].read_text())
    job.write(query="SELECT 1 AS id")
    job.site.run("preview", job.name)
    assert not job.target.has("tidemark_load.version")
    job.sync()
    assert job.target.run("SELECT version FROM tidemark_load.version") == [(LATEST,)]


def test_a_newer_schema_is_refused_by_name(job):
    job.sync(query="SELECT 1 AS id")
    job.target.run("UPDATE tidemark_load.version SET version = 99")
    assert job.fails().endswith(f"schema tidemark_load in the target has version 99, and Tidemark 0.1.0 has version "
                                f"{LATEST}. Upgrade this program")
