/* The checkpoint of a REST collection: reading the last one, and making the next from the rows that were read.
 *
 *   {"watermark": {"updated_at": "2024-03-10T12:00:00Z"}, "read_to": "2024-03-10T12:30:00Z", "source": "5f1c..."}
 *
 * The next watermark is the highest that any record had. APIs spell times in many ways, so it is converted to ISO 8601
 * in UTC, which compares correctly. It is also capped. A record that is dated next year, or one that changed while the
 * run was reading, must not carry the checkpoint past changes that the run has not seen. So the checkpoint passes
 * neither the moment at which the run was planned, nor the API's own clock.
 *
 * A feed has `resume` in place of a watermark. Each item of `for_each` has a checkpoint of its own. */
#pragma once

#include "worker/connectors/rest/settings.h"

/* Every pointer borrows from the stored checkpoint, and is NULL if that lacks the member. */
typedef struct {
    const json_t *watermarks; /* {field: value} */
    json_t *resume;           /* for a feed, the address or the value to go on from, as source_seal() made it */
    int64_t planned_ms;       /* when the run that left it was planned, in whole seconds; 0 if that is unknown */
    bool is_from_run;         /* false if an operator has set it by hand */
} RestCheckpoint;

/* `json` may be NULL, which gives a zeroed checkpoint. */
RestCheckpoint rest_checkpoint_decode(const json_t *json);

/* Notes in a plan's accumulator when the run was planned, and caps the next checkpoint at that time. */
void rest_checkpoint_set_planned(const RestSettings *settings, Accumulator *accumulator, int64_t planned_ms);

/* Has the next checkpoint keep `resume`, which is from source_seal() and is taken over. */
void rest_checkpoint_set_resume(Accumulator *accumulator, json_t *resume);

/* Keeps every watermark of the next checkpoint from passing a time. */
void rest_checkpoint_cap(const RestSettings *settings, Accumulator *accumulator, int64_t time_ms);

/* Keeps the next checkpoint from passing the API's own clock, which stamps the rows and may be slower than ours.
 * `date` is a response's Date header. Does nothing if that is NULL or is no date. */
void rest_checkpoint_cap_at_api_clock(const RestSettings *settings, Accumulator *accumulator, const char *date);

/* The connector's `fold` hook: keeps the highest value of each watermark field in the batch's accumulator. */
void rest_checkpoint_fold(const ConnectorContext *source, Accumulator *accumulator, const Row *row);

/* For the end of a batch: converts the accumulator's highest watermarks to ISO 8601 in UTC, where they are Unix times
 * or local times. Fails with a config error if one is neither a time nor a counter, since no run could begin at it. */
bool rest_checkpoint_finish_batch(const RestSettings *settings, Accumulator *accumulator, GError **error);
