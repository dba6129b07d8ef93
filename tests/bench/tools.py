"""Each tool's command for a job, tuned as its own documentation advises."""
import dataclasses
import glob
import os
import pathlib
import shlex

from tests.bench.timing import measure
from tests.harness.postgres import BIN, Database
from tests.harness.site import ROOT, Site

TOOLS = ROOT / "build/tools"
# Telemetry is off, and whatever else would call home finds a closed port.
QUIET = {"PATH": f"{BIN}:{os.defpath}", "https_proxy": "http://127.0.0.1:9", "http_proxy": "http://127.0.0.1:9",
         "no_proxy": "127.0.0.1", "RUNTIME__DLTHUB_TELEMETRY": "false", "INGESTR_DISABLE_TELEMETRY": "true",
         "SLING_DISABLE_TELEMETRY": "true", "LANG": "C.UTF-8"}


@dataclasses.dataclass
class Job:
    """Loads the table `t` of `target` from a table, an API or a CSV file. `site` is the tool's own folder."""
    site: Site
    target: Database
    kind: str
    source: str
    is_incremental: bool = False
    settings: dict = dataclasses.field(default_factory=dict)

    def run(self, *command, **env):
        return measure(command, cwd=self.site.folder, env={**QUIET, "HOME": str(self.site.folder), **env})


def long_form(url):
    return url.replace("postgres://", "postgresql://") + "?sslmode=disable"


def copy_pipe(job):
    return job.run("sh", "-c", f"psql {job.source} -c 'COPY t TO STDOUT (FORMAT binary)' | "
                               f"psql {job.target.url} -c 'COPY t FROM STDIN (FORMAT binary)'")


def delete_by_keys(job):
    steps = ["SET work_mem = '64MB'; SET jit = off; CREATE TEMP TABLE k (id bigint)",
             "COPY k FROM STDIN (FORMAT binary)", "ANALYZE k",
             "DELETE FROM t WHERE NOT EXISTS (SELECT FROM k WHERE k.id = t.id)"]
    options = " ".join(f"-c {shlex.quote(step)}" for step in steps)
    return job.run("sh", "-c", f"psql {job.source} -c 'COPY (SELECT id FROM t) TO STDOUT (FORMAT binary)' | "
                               f"psql -v ON_ERROR_STOP=1 {job.target.url} {options}")


def psql_copy(job):
    return job.run("psql", job.target.url, "-c", f"\\copy t FROM {shlex.quote(job.source)} (FORMAT csv, HEADER)")


def tidemark(job):
    source = {"postgres": {"table": "t", "watermark": "updated_at" if job.is_incremental else None},
              "rest": {"request": {"query": {"after": "${page}"}}, "records": "body.items",
                       "page": {"next": "body.next"}, "key": "id"},
              "kafka": {"topic": "t"},
              "files": {"files": os.path.basename(job.source), "key": "id"}}[job.kind]
    url = os.path.dirname(job.source) if job.kind == "files" else job.source
    job.site.write({"connections": {"source": {"type": job.kind, "url": url},
                                    "target": {"type": "postgres", "url": job.target.url}},
                    "collections": {"t": {"source": "source", "target": "target", **source, **job.settings}}})
    return job.run(job.site.program, "sync", **job.site.env)


def pgcopydb(job):
    return job.run("pgcopydb", "clone", "--source", job.source, "--target", job.target.url, "--dir", "work",
                   "--table-jobs=2", "--index-jobs=2", "--split-tables-larger-than=100MB", "--no-owner")


def pgloader(job):
    source, target, options = f"DATABASE FROM {job.source}", job.target.url, ""
    if job.kind == "files":
        source, target, options = f"CSV FROM '{job.source}'", f"{target} TARGET TABLE t", "skip header = 1, "
    (job.site.folder / "t.load").write_text(
        f"LOAD {source} INTO {target} WITH {options}prefetch rows = 10000, workers = 4, concurrency = 1;")
    return job.run("pgloader", "--root-dir", job.site.folder, "t.load")


def dlt(job):
    return job.run(TOOLS / "dlt/bin/python", pathlib.Path(__file__).with_name("dlt_pipeline.py"), job.kind,
                   long_form(job.source) if job.kind == "postgres" else job.source, long_form(job.target.url),
                   "merge" if job.is_incremental else "append", NORMALIZE__WORKERS="2", LOAD__WORKERS="2",
                   DATA_WRITER__BUFFER_MAX_ITEMS="50000", DATA_WRITER__FILE_MAX_ITEMS="100000",
                   DATA_WRITER__DISABLE_COMPRESSION="true", NORMALIZE__DATA_WRITER__DISABLE_COMPRESSION="true")


def sling(job):
    program, = glob.glob(f"{TOOLS}/sling/lib/*/site-packages/sling_linux_amd64/bin/sling-linux-amd64")
    os.chmod(program, 0o755)
    stream = ["--src-stream", f"file://{job.source}"] if job.kind == "files" else \
        ["--src-conn", long_form(job.source), "--src-stream", "public.t"]
    mode = ["--mode", "incremental", "--update-key", "updated_at"] if job.is_incremental else []
    return job.run(program, "run", *stream, "--tgt-conn", long_form(job.target.url), "--tgt-object", "public.t",
                   "--primary-key", "id", *mode, SLING_DIRECT_INSERT=str(not job.is_incremental).lower())


def ingestr(job):
    merge = ["--incremental-strategy", "merge", "--incremental-key", "updated_at", "--primary-key", "id"]
    source = f"csv://{job.source}" if job.kind == "files" else long_form(job.source)
    return job.run(TOOLS / "ingestr/bin/ingestr", "ingest", "--yes", "--progress", "log", "--source-uri", source,
                   "--source-table", "public.t", "--dest-uri", long_form(job.target.url), "--dest-table", "loaded.t",
                   "--pipelines-dir", job.site.folder, *merge * job.is_incremental)
