// Keeps a copy of a run's attempts. A run may have many thousands, so after the first time, only the batches that have
// changed are fetched.

import {call} from "./rpc.js";

const BATCHES_PER_PAGE = 1000;

/** Batches with a higher number than this are not shown. */
export const MAX_BATCHES = 50_000;

export class AttemptCache {
  #batchesByNumber = new Map();
  #upToDateAsOf; // by the database's clock; undefined before the first update

  /**
   * Brings the copy up to date, and returns every attempt in order of starting. Each attempt has the members that
   * batch.list gives, and those that listAttempts() adds.
   */
  async update(run) {
    await this.#fetchChangedBatches(run.run);

    const batches = [...this.#batchesByNumber.values()];
    const attempts = batches.flatMap(batch => listAttempts(batch, run));
    return attempts.sort((one, other) => one.start - other.start);
  }

  async #fetchChangedBatches(runId) {
    let firstPageAsOf;
    let lastBatch = 0;
    while (lastBatch < MAX_BATCHES) {
      const params = {run: runId, after: lastBatch, since: this.#upToDateAsOf, limit: BATCHES_PER_PAGE};
      const page = await call("batch.list", params);
      firstPageAsOf ??= page.as_of;

      for (const batch of page.batches) {
        if (batch.batch <= MAX_BATCHES) this.#batchesByNumber.set(batch.batch, batch);
      }

      if (page.batches.length < BATCHES_PER_PAGE) break;
      lastBatch = page.batches.at(-1).batch;
    }

    // A batch of the first page may have changed while later pages were fetched, so the first page's time counts.
    this.#upToDateAsOf = firstPageAsOf;
  }
}

/**
 * Returns the attempts of one batch, newest first. It adds to each the number of its `batch`, its `start` and `end` in
 * milliseconds since the run was created, and its `rows`, which are null for all but the newest.
 */
function listAttempts({batch, rows_read, attempts}, run) {
  const runCreatedMs = Date.parse(run.created_at);
  const msIntoRun = time => Date.parse(time) - runCreatedMs;

  return attempts.map((attempt, index) => {
    const start = msIntoRun(attempt.started_at);

    // Nobody saw an interrupted attempt end. It lasted at most until the next attempt began, or until the run's end.
    const nextAttempt = attempts[index - 1];
    const endedAt = attempt.ended_at ?? nextAttempt?.started_at;
    const end = endedAt ? msIntoRun(endedAt) : run.elapsed_ms;

    const rows = index === 0 ? rows_read : null;
    return {...attempt, batch, start, end: Math.max(start, end), rows};
  });
}
