#include "worker/format/datum/datum.h"

#include "worker/format/json/json_escape.h"

#include <string.h>

enum { FIRST_CAPACITY = 64 };

struct DatumTree {
    Datum *data;
    unsigned count;
    unsigned capacity;
    GString *texts; /* begins with a NUL, which is every empty name and text */

    /* Of the datum that is added next. */
    uint32_t name_start;
    uint32_t name_size;
    uint32_t text_start;
};

const Datum *datum_get(const Datum *object, const char *name)
{
    if (!object || object->shape != DATUM_OBJECT)
        return NULL;

    size_t size = strlen(name);
    datum_each(member, object) if (member->name_size == size &&
                                   memcmp(datum_name(member), name, size) == 0) return member->shape == DATUM_NULL
        ? NULL
        : member;
    return NULL;
}

bool datum_text_is(const Datum *datum, const char *text)
{
    if (!datum || datum->shape != DATUM_SCALAR)
        return false;
    return datum->text_size == strlen(text) && memcmp(datum_text(datum), text, datum->text_size) == 0;
}

/* Whether a scalar's text is JSON as it stands. */
static bool is_json_already(const Datum *scalar)
{
    if (scalar->is_unfit)
        return false;
    if (scalar->kind & (KIND_REAL | KIND_DOUBLE))
        return g_ascii_isdigit(datum_text(scalar)[scalar->text_size - 1]);
    return scalar->kind & (KIND_BOOLEAN | KIND_INTEGER | KIND_DECIMAL | KIND_DOCUMENT);
}

static void append_members(GString *json, const Datum *parent)
{
    datum_each(member, parent)
    {
        if (member != parent + 1)
            g_string_append_c(json, ',');
        if (parent->shape == DATUM_OBJECT) {
            json_escape_append_string(json, datum_name(member), member->name_size);
            g_string_append_c(json, ':');
        }
        datum_append_json(json, member);
    }
}

void datum_append_json(GString *json, const Datum *datum)
{
    switch (datum->shape) {
    case DATUM_NULL:
        g_string_append(json, "null");
        break;
    case DATUM_SCALAR:
        if (is_json_already(datum))
            g_string_append_len(json, datum_text(datum), datum->text_size);
        else
            json_escape_append_string(json, datum_text(datum), datum->text_size);
        break;
    case DATUM_OBJECT:
        g_string_append_c(json, '{');
        append_members(json, datum);
        g_string_append_c(json, '}');
        break;
    case DATUM_ARRAY:
        g_string_append_c(json, '[');
        append_members(json, datum);
        g_string_append_c(json, ']');
        break;
    }
}

DatumTree *datum_tree_new(void)
{
    DatumTree *tree = g_new(DatumTree, 1);
    *tree = (DatumTree){
        .data = g_new(Datum, FIRST_CAPACITY),
        .capacity = FIRST_CAPACITY,
        .texts = g_string_new_len("", 1),
    };
    return tree;
}

void datum_tree_free(DatumTree *tree)
{
    g_free(tree->data);
    g_string_free(tree->texts, true);
    g_free(tree);
}

void datum_tree_clear(DatumTree *tree)
{
    tree->count = 0;
    tree->name_start = 0;
    tree->name_size = 0;
    g_string_truncate(tree->texts, 1);
}

const Datum *datum_tree_at(const DatumTree *tree, unsigned index)
{
    return &tree->data[index];
}

void datum_tree_name(DatumTree *tree, const char *name, size_t size)
{
    tree->name_start = (uint32_t)tree->texts->len;
    tree->name_size = (uint32_t)size;
    g_string_append_len(tree->texts, name, (gssize)size);
    g_string_append_c(tree->texts, '\0');
}

static Datum *add_datum(DatumTree *tree, DatumShape shape, JsonKind kind)
{
    if (tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->data = g_renew(Datum, tree->data, tree->capacity);
    }

    Datum *datum = &tree->data[tree->count++];
    *datum = (Datum){
        .shape = shape,
        .kind = kind,
        .span = 1,
        .texts = tree->texts,
        .name_start = tree->name_start,
        .name_size = tree->name_size,
    };
    tree->name_start = 0;
    tree->name_size = 0;
    return datum;
}

GString *datum_tree_begin_scalar(DatumTree *tree)
{
    tree->text_start = (uint32_t)tree->texts->len;
    return tree->texts;
}

Datum *datum_tree_end_scalar(DatumTree *tree, JsonKind kind)
{
    Datum *scalar = add_datum(tree, DATUM_SCALAR, kind);
    scalar->text_start = tree->text_start;
    scalar->text_size = (uint32_t)tree->texts->len - tree->text_start;
    g_string_append_c(tree->texts, '\0');
    return scalar;
}

Datum *datum_tree_add(DatumTree *tree, JsonKind kind, const char *text, size_t size)
{
    g_string_append_len(datum_tree_begin_scalar(tree), text, (gssize)size);
    return datum_tree_end_scalar(tree, kind);
}

void datum_tree_add_null(DatumTree *tree, JsonKind kind)
{
    add_datum(tree, DATUM_NULL, kind);
}

unsigned datum_tree_open(DatumTree *tree, DatumShape shape)
{
    add_datum(tree, shape, KIND_NESTED);
    return tree->count - 1;
}

void datum_tree_close(DatumTree *tree, unsigned index)
{
    tree->data[index].span = tree->count - index;
}

void datum_tree_take_back(DatumTree *tree, unsigned index)
{
    tree->name_start = tree->data[index].name_start;
    tree->name_size = tree->data[index].name_size;
    tree->count = index;
}

bool datum_tree_check_limits(const DatumTree *tree, unsigned depth, GError **error)
{
    if (depth > DATUM_MAX_DEPTH)
        return fail(error, ERROR_DATA, "is nested more than %d levels deep", DATUM_MAX_DEPTH);
    if (tree->count >= DATUM_MAX_VALUES)
        return fail(error, ERROR_DATA, "has more than %d values", DATUM_MAX_VALUES);
    if (tree->texts->len > (size_t)DATUM_MAX_TEXT_MIB << 20)
        return fail(error, ERROR_DATA, "is over the limit of %d MiB once it is decoded", DATUM_MAX_TEXT_MIB);
    return true;
}
