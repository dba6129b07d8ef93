/* Chooses the type in which each of a stream's columns is staged, which is the type that a new table then has.
 *
 * For an enum or a domain of a PostgreSQL source, the target gets a type of its own, and Tidemark keeps that in step.
 * This is done when a run is planned, in one statement that commits at once. A new label cannot be used in the
 * transaction that adds it, and the batches need it before the publish begins. So a type may be ahead of the rows that
 * have landed. A run that is cut short leaves nothing to undo, and the next one finds the type as it needs it.
 *
 * migrations/target/functions/types.sql decides which type stands for which. Any other type that is not built in is
 * used only if the target defines it as the source does; see worker/db/type_signature.h. */
#pragma once

#include "worker/load/core/target_session.h"

/* Returns a new {field: type} for all columns of `stream`, which is the one of `staging`, and sets its
 * `made_type_fields`. A preview and a verification change no type, but for an enum that an expression needs in order to
 * judge the rows as a sync would. Fails only if the database does. */
json_t *source_types_choose(const Staging *staging, Stream *stream, GError **error);
