"""Runs the parts that are named, or all, and prints Markdown. The chart goes to build/performance.svg."""
import sys

from tests.bench import chart, files, loads, log, scale, sets, topics, write_back, writes
from tests.bench.world import World
from tests.harness.site import ROOT

PARTS = {part.__name__: part for part in (
    loads.table, loads.rest, loads.csv, loads.changes, loads.deletes, loads.unfriendly, loads.rejects,
    files.small_files, files.workbook, files.parquet, topics.topic,
    write_back.write_back,
    writes.live_write, writes.kept_process,
    sets.table_set,
    log.log, log.lag, log.long_transaction,
    scale.slots, scale.batches, scale.rows, scale.live, scale.idle, scale.arrivals, scale.schedules)}
CHARTED = {"table": "Table to table", "rest": "REST to table", "csv": "CSV to table"}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {unknown.pop()}. Choose from: {' '.join(PARTS)}")
with World() as world:
    times = {name: PARTS[name](world) for name in sys.argv[1:] or PARTS}
if set(CHARTED) <= set(times):
    (ROOT / "build/performance.svg").write_text(chart.draw({title: times[name] for name, title in CHARTED.items()}))
