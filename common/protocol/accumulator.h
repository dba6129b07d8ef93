/* An accumulator is what one batch has learned. Those of all batches are merged into the next checkpoint.
 *
 * Batches run in any order and on any worker, so each member has a rule by which it merges; see the struct. For
 * example, a plan fixes the bound {updated_at: 12:00}, and three batches see the watermarks 11:40, 12:05 and 11:55.
 * The merged watermark is their maximum, 12:05. The checkpoint gets 12:00, because a row that was stamped between
 * 12:00 and 12:05 may have been written after its batch was read.
 *
 * A checkpoint is the merged `state`, with the capped watermarks as one more member. */
#pragma once

#include "common/base/codec.h"

typedef struct {
    json_t *watermarks; /* {field: the highest value seen}. Merged by maximum */
    json_t *bounds;     /* {field: a value that the checkpoint must not pass}. Merged by minimum */
    json_t *state;      /* {name: value}, which is the connector's own. For each name, the later batch wins */
    GHashTable *items;  /* an Accumulator for each item that has a position of its own, merged by these same rules */

    /* [[name, JsonKind bits]] of the fields of JSON rows, in order of first sight, or NULL. The bits are united. */
    json_t *field_kinds;

    /* Each is set in the merged accumulator if it is set in any. */
    bool is_partial;       /* rows were left out, so a row that was not read may still exist */
    bool has_more;         /* the read was cut short, and another run is to follow at once */
    bool is_reread;        /* the source's position has not moved, so earlier runs may have brought the same rows */
    bool may_lack_events;  /* change events that no run has read may be gone from the source */
    bool has_parse_errors; /* some rows were staged as ROW_INVALID */
    bool has_untyped_rows; /* some JSON rows were staged whole; see worker/load/staging/layout.h */
    bool expects_new_keys; /* the source has only inserted its rows. It is a hint, on which no result may rest */
    Names *found_masks;    /* the entries of `mask` that have met their field in some JSON row; or NULL */
    Names *misfit_fields;  /* the fields that have a value in some Row.misfits */

    int64_t repairs;   /* the bad characters that were replaced. Summed */
    int64_t unread;    /* the rows of a table that were not read, since they have not changed. Summed */
    int64_t growth;    /* the rows that a table's log shows it to have gained, less those that it has lost. Summed */
    int64_t states;    /* the logged changes that were listed for `mode: history`. Summed */
    int64_t set_parts; /* how many SetParts a batch of a table set has stored in the target. Summed */
    Names *notices;    /* sentences for the user. The first few different ones are kept */

    /* These are about the one batch, and are not merged. They are copied from its Batch. */
    char *overlap_group;
    bool discards_rows;
} Accumulator;

DECLARE_CODEC(Accumulator, accumulator, ACCUMULATOR_CODEC)

/* Each keeps a copy of `value` if it is the highest, or the lowest, so far. A NULL value is ignored. */
void accumulator_raise_watermark(Accumulator *accumulator, const char *field, const char *value);
void accumulator_lower_bound(Accumulator *accumulator, const char *field, const char *value);

/* The accumulator of one item, which is made if need be. Borrowed. */
Accumulator *accumulator_item(Accumulator *accumulator, const char *item);

void accumulator_add_notice(Accumulator *accumulator, const char *notice);

/* Merges `later` into `merged`, by the rules above. */
void accumulator_merge(Accumulator *merged, const Accumulator *later);

/* Returns a new accumulator with a checkpoint's state and watermarks. With a NULL checkpoint it is empty. */
Accumulator *accumulator_from_checkpoint(const json_t *checkpoint);

/* Returns a new checkpoint. Unless `notices` is NULL, adds to it the accumulator's own, one for any repairs, and one
 * for each watermark that is far past its bound. */
json_t *accumulator_to_checkpoint(const Accumulator *merged, Names *notices);

/* Returns a new {item: checkpoint}. Each item's watermarks are capped by the run's bounds as well as by its own. */
json_t *accumulator_to_positions(const Accumulator *merged);
