// A copy of a run's attempts. After the first time, only the batches that have changed are fetched.

import {call} from "./rpc.js";

const PAGE = 1000;
export const MAX_BATCHES = 50_000;

export class Attempts {
  #byBatch = new Map();
  #since;

  /** Returns every attempt in order of starting, each with its `batch`, and `start` and `end` in ms into the run. */
  async update(run) {
    let asOf;
    for (let after = 0; after < MAX_BATCHES;) {
      const page = await call("batch.list", {run: run.run, after, since: this.#since, limit: PAGE});
      asOf ??= page.as_of;
      for (const batch of page.batches) if (batch.batch <= MAX_BATCHES) this.#byBatch.set(batch.batch, batch);
      if (page.batches.length < PAGE) break;
      after = page.batches.at(-1).batch;
    }
    this.#since = asOf;
    const attempts = [...this.#byBatch.values()].flatMap(batch => place(batch, run));
    return attempts.sort((one, other) => one.start - other.start);
  }
}

/** Nobody saw an interrupted attempt end. It lasted at most until the next one, or the run's end. */
function place({batch, rows_read, attempts}, run) {
  const origin = Date.parse(run.created_at);
  const offset = time => Date.parse(time) - origin;
  return attempts.map((attempt, age) => {
    const start = offset(attempt.started_at);
    const ended = attempt.ended_at ?? attempts[age - 1]?.started_at;
    const end = Math.max(start, ended ? offset(ended) : run.elapsed_ms);
    return {...attempt, batch, start, end, rows: age ? null : rows_read};
  });
}
