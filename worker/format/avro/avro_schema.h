/* An Avro schema, parsed into the types that a decoder follows.
 *
 * Each message is decoded with the schema that wrote it, so defaults, aliases and field order play no part, and are not
 * read. A named type may be used again by its name, also within itself, so the types form a graph and not a tree. */
#pragma once

#include "worker/format/datum/logical_type.h"

typedef enum {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_FIXED,
    AVRO_UNION,
} AvroForm;

typedef struct AvroType AvroType;

/* A field of a record, a branch of a union, or a symbol of an enum, which has no type. */
typedef struct {
    const char *name;
    size_t name_size;
    const AvroType *type;
} AvroMember;

struct AvroType {
    AvroForm form;
    const char *name; /* the full name of a named type, and otherwise that of its form, as "long" */
    JsonKind kind;    /* that its values get */

    const LogicalType *logical; /* or NULL */
    int64_t scale;              /* of a decimal */

    GArray *members;       /* of AvroMember, for a record, a union or an enum */
    const AvroType *items; /* of an array or a map */
    size_t size;           /* of a fixed, in bytes */
    bool wraps_values;     /* it is a union with several branches besides null, so a value must say which it is of */
    bool is_big_decimal;   /* its bytes hold a decimal's digits and its scale */
};

typedef struct AvroSchema AvroSchema;

AvroSchema *avro_schema_new(void);
void avro_schema_free(AvroSchema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AvroSchema, avro_schema_free)

/* Parses the JSON of a schema, and returns its type, which `schema` owns. The text may use the names that earlier calls
 * have defined, which is how one schema refers to another. Fails with ERROR_DATA, and `schema` can then only be freed.
 */
const AvroType *avro_schema_parse(AvroSchema *schema, const char *text, size_t size, GError **error);
