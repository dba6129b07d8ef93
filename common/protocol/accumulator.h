/* What a batch learned, as a JSON object, and how many of them become one checkpoint.
 *
 *   watermark  {field: value}    the highest seen; merged by maximum
 *   bound      {field: value}    what the checkpoint must not pass; merged by minimum
 *   columns    [[name, kinds]]   JSON kinds seen, as bits; merged by union, in order of first sight
 *   state      {field: any}      the connector's own; merged field by field, the later winning
 *   items      {item: {...}}     an accumulator for each item that has a position of its own; merged as these are
 *   flags      {name: true}      merged by union. `partial`: rows were left out, so none is to be deleted for
 *                                absence. `more`: the read was cut, and another run is to follow at once
 *   repairs    N                 how many bad characters were replaced; summed
 *   unread     N                 how many of a table's rows were not read, since they have not changed; summed
 *   notices    [sentence]        for the user; the first few different ones are kept
 *
 * A checkpoint is the merged state, with the capped `watermark` as one more field. */
#pragma once

#include <jansson.h>

/* Copies `value` if it is the highest, or the lowest, so far. */
void accumulator_raise_watermark(json_t *accumulator, const char *field, const char *value);
void accumulator_lower_bound(json_t *accumulator, const char *field, const char *value);

/* The `state` section, made if need be. Borrowed. */
json_t *accumulator_state(json_t *accumulator);

/* The accumulator of one item, likewise. */
json_t *accumulator_item(json_t *accumulator, const char *item);

void accumulator_raise_flag(json_t *accumulator, const char *flag);
void accumulator_count_repairs(json_t *accumulator, int64_t count);
void accumulator_count_unread(json_t *accumulator, int64_t count);
void accumulator_add_notice(json_t *accumulator, const char *notice);

/* A new accumulator that stands for a checkpoint, or for NULL an empty one. */
json_t *accumulator_from_checkpoint(const json_t *checkpoint);

/* Merges `later` into `merged`. */
void accumulator_merge(json_t *merged, const json_t *later);

/* A new checkpoint. Adds to the array `notices` the accumulator's own, and one for each watermark far past its bound.
 */
json_t *accumulator_to_checkpoint(const json_t *merged, json_t *notices);

/* {item: checkpoint}, newly made, each capped by the run's bound as well as by its own. */
json_t *accumulator_to_positions(const json_t *merged);
