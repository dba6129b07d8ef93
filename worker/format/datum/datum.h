/* A decoded message, as a tree of values that know their types.
 *
 * Avro and JSON are both decoded into such a tree, so the code that takes a message apart need not know its format.
 * Each value is a *datum*. A scalar is held as the text that PostgreSQL reads, so no number is ever rounded.
 *
 * The tree is one array, in which an object or an array is followed by all that it holds. It is built from left to
 * right, and its memory is reused for the next message. For {"id": 7, "tags": ["a"]} a decoder calls:
 *
 *     row = datum_tree_open(DATUM_OBJECT)
 *     datum_tree_name("id")      datum_tree_add(KIND_INTEGER, "7")
 *     datum_tree_name("tags")    tags = datum_tree_open(DATUM_ARRAY)
 *                                datum_tree_add(KIND_STRING, "a")
 *     datum_tree_close(tags)     datum_tree_close(row) */
#pragma once

#include "common/base/error.h"
#include "worker/interface/json_kind.h"

#include <stdint.h>

/* The limits of one message. A few bytes of Avro can stand for any number of values. */
enum { DATUM_MAX_DEPTH = 200, DATUM_MAX_VALUES = 2 * 1000 * 1000, DATUM_MAX_TEXT_MIB = 256 };

typedef enum { DATUM_NULL, DATUM_SCALAR, DATUM_OBJECT, DATUM_ARRAY } DatumShape;

typedef struct {
    DatumShape shape;
    JsonKind kind; /* of a null, the kind that a value in its place would have, or KIND_NULL if that is not known */
    bool is_unfit; /* the PostgreSQL type of `kind` cannot hold it */
    uint32_t span; /* how many entries of the tree it takes, with all that it holds */

    int64_t time_units; /* the integer that a date or a time was written as; otherwise 0 */

    /* Its name and its text are in `texts`, each with a NUL after it. Either may have a NUL in it too. */
    const GString *texts;
    uint32_t name_start;
    uint32_t name_size;
    uint32_t text_start;
    uint32_t text_size;
} Datum;

/* Declares `member`, and sets it to each datum that is directly in `parent`. */
#define datum_each(member, parent)                                                                                     \
    for (const Datum *member = (parent) + 1; member < (parent) + (parent)->span; member += member->span)

/* The name of an object's member. Any other datum has an empty name. */
static inline const char *datum_name(const Datum *datum)
{
    return datum->texts->str + datum->name_start;
}

/* The text of a scalar. Any other datum has an empty text. */
static inline const char *datum_text(const Datum *datum)
{
    return datum->texts->str + datum->text_start;
}

/* Returns an object's member. Returns NULL if that is absent or null, or if `object` is NULL or is no object. */
const Datum *datum_get(const Datum *object, const char *name);

/* Whether `datum`, which may be NULL, is a scalar with exactly this text. */
bool datum_text_is(const Datum *datum, const char *text);

/* Appends a datum as JSON. A scalar of a type that JSON lacks becomes a string, as do NaN and the infinities. */
void datum_append_json(GString *json, const Datum *datum);

/* A datum of the tree is good only until the tree is next changed. */
typedef struct DatumTree DatumTree;

DatumTree *datum_tree_new(void);
void datum_tree_free(DatumTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DatumTree, datum_tree_free)

void datum_tree_clear(DatumTree *tree);

/* Returns the datum that datum_tree_open() gave this index. The first datum of a tree has the index 0. */
const Datum *datum_tree_at(const DatumTree *tree, unsigned index);

/* Gives a name to the datum that is added or opened next. */
void datum_tree_name(DatumTree *tree, const char *name, size_t size);

/* Adds a scalar, and returns it. */
Datum *datum_tree_add(DatumTree *tree, JsonKind kind, const char *text, size_t size);

/* Adds a scalar in two steps: the caller appends its text to what the first function returns, and calls the second. */
GString *datum_tree_begin_scalar(DatumTree *tree);
Datum *datum_tree_end_scalar(DatumTree *tree, JsonKind kind);

void datum_tree_add_null(DatumTree *tree, JsonKind kind);

/* Begins an object or an array, and returns its index. It holds all that is added until it is closed. */
unsigned datum_tree_open(DatumTree *tree, DatumShape shape);
void datum_tree_close(DatumTree *tree, unsigned index);

/* Removes the datum at `index`, and all that follow it. The datum that is added next gets its name. */
void datum_tree_take_back(DatumTree *tree, unsigned index);

/* Fails with ERROR_DATA if the tree is past its limits, or `depth` is. A decoder calls this before each value. The
 * error's text has the Kafka message, or whatever else is decoded, for its subject, as in "is nested too deeply". */
bool datum_tree_check_limits(const DatumTree *tree, unsigned depth, GError **error);
