/* Copies into staging the attempt that a load's order names. Nothing is visible unless it is committed. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

typedef struct Writer Writer;

/* Borrows both. Raises the flag `untyped` in `accumulator` if a JSON row is staged whole; see layout.h. */
Writer *writer_new(const TargetSession *load, json_t *accumulator);
void writer_free(Writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)

bool writer_add(Writer *writer, const Row *row, GError **error);
bool writer_commit(Writer *writer, GError **error);
