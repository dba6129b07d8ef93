"""Changes at the source that leave the counts as they were, and changes of `missing`, which a mirror must follow."""
import pytest

KEYED = "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, n FROM generate_series(1, 10) n"
STAMPED = """CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
             INSERT INTO t SELECT n, timestamptz '2020-01-01' + n * interval '1 day' FROM generate_series(1, 10) n"""


def mirror(job, sql=KEYED, **settings):
    job.source.run(sql)
    return job.sync(**{"table": "t", "watermark": "xmin", **settings})


@pytest.mark.parametrize("change", ["UPDATE t SET id = 20 WHERE id = 1",
                                    "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (20, '2019-01-01')"])
def test_a_scan_by_watermark_follows_a_changed_key_and_a_backdated_row(job, change):
    mirror(job, STAMPED, watermark="at", scan="watermark")
    job.source.run(change)
    job.sync()
    job.assert_copied()
