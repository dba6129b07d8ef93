/* Carries out the settings `exclude` and `mask` on the rows that a connector gives.
 *
 * This happens on the worker, before a row reaches staging, a dead letter or a live query's client. field_plan.h has
 * prepared the plan. column_filter.h does the work for typed rows, and worker/format/mask/field_rules.h for JSON. */
#pragma once

#include "worker/interface/connector.h"

typedef struct FieldFilter FieldFilter;

/* Returns a filter for the plan's rows, or NULL if they stay as they are. Borrows both arguments. Every function below
 * that takes a filter also takes NULL, and then changes nothing. */
FieldFilter *field_filter_new(const Collection *collection, const Plan *plan);
void field_filter_free(FieldFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FieldFilter, field_filter_free)

/* Returns the row without its excluded fields and with its masks applied, which is good until the next call. */
const Row *field_filter_apply(FieldFilter *filter, const Row *row);

/* As field_filter_apply(), for a row of UnreadRows. */
const Row *field_filter_apply_to_unread(FieldFilter *filter, const Row *row);

/* As field_filter_apply(), for the row of a RowState. */
const Row *field_filter_apply_to_state(FieldFilter *filter, const Row *row);

/* Corrects what the connector has noted of a batch's raw rows, and notes which masks have found their fields. */
void field_filter_amend(FieldFilter *filter, Accumulator *accumulator);

/* If the collection has masks, takes out of the message of `error` whatever it quotes, since that may be a raw value.
 * Returns false. */
bool field_filter_hide_quotes(const Collection *collection, GError **error);
