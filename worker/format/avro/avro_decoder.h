/* Decodes one value of Avro's binary encoding into a tree of datums.
 *
 *   Avro                          Datum
 *   record, map                   an object
 *   array                         an array
 *   enum                          its symbol
 *   ["null", "long"]              null, or the number
 *   ["null", "long", "string"]    null, {"long": 7} or {"string": "7"}, as in Avro's own JSON encoding
 *
 * A union that is the whole value is never wrapped, so a topic with several types of record has their fields. */
#pragma once

#include "worker/format/avro/avro_schema.h"

/* Adds the value in `bytes` to the tree. Fails with ERROR_DATA, worded as by datum_tree_check_limits(), unless the
 * bytes are exactly one value of `type`. */
bool avro_decode(DatumTree *tree, const AvroType *type, const uint8_t *bytes, size_t size, GError **error);
