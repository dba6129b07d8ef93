#include "worker/format/avro/avro_decoder.h"

#include "worker/format/datum/scalar_text.h"

#include <string.h>

typedef struct {
    DatumTree *tree;
    const uint8_t *next;
    const uint8_t *end;
} Input;

static bool decode_value(Input *input, const AvroType *type, unsigned depth, GError **error);

static bool fail_mismatch(GError **error, const char *flaw)
{
    return fail(error, ERROR_DATA, "does not match its Avro schema: %s", flaw);
}

/* Points `*bytes` at the next `size` bytes, and steps over them. */
static bool take(Input *input, size_t size, const uint8_t **bytes, GError **error)
{
    if (size > (size_t)(input->end - input->next))
        return fail_mismatch(error, "it ends too early");

    *bytes = input->next;
    input->next += size;
    return true;
}

/* An integer has seven bits in each byte, the lowest first. The lowest bit of all is its sign. */
static bool read_long(Input *input, int64_t *value, GError **error)
{
    uint64_t bits = 0;
    for (int shift = 0;; shift += 7) {
        const uint8_t *byte = NULL;
        if (!take(input, 1, &byte, error))
            return false;
        if (shift == 63 && *byte > 1)
            return fail_mismatch(error, "an integer has more than 64 bits");

        bits |= (uint64_t)(*byte & 0x7F) << shift;
        if (!(*byte & 0x80))
            break;
    }

    *value = (int64_t)((bits >> 1) ^ -(bits & 1));
    return true;
}

/* Reads a length, and then as many bytes. */
static bool read_sized(Input *input, const uint8_t **bytes, size_t *size, GError **error)
{
    int64_t length = 0;
    if (!read_long(input, &length, error))
        return false;
    if (length < 0)
        return fail_mismatch(error, "a length is negative");

    *size = (size_t)length;
    return take(input, *size, bytes, error);
}

/* Reads the number of a union's branch or of an enum's symbol, and returns that member. */
static const AvroMember *read_choice(Input *input, const AvroType *type, GError **error)
{
    int64_t index = 0;
    if (!read_long(input, &index, error))
        return NULL;
    if (index < 0 || index >= type->members->len) {
        fail_mismatch(error, "a union or an enum has no such choice");
        return NULL;
    }
    return &g_array_index(type->members, AvroMember, index);
}

static bool decode_boolean(Input *input, const AvroType *type, GError **error)
{
    const uint8_t *byte = NULL;
    if (!take(input, 1, &byte, error))
        return false;
    if (*byte > 1)
        return fail_mismatch(error, "a boolean is neither 0 nor 1");

    const char *text = *byte ? "true" : "false";
    datum_tree_add(input->tree, type->kind, text, strlen(text));
    return true;
}

static bool decode_integer(Input *input, const AvroType *type, GError **error)
{
    int64_t value = 0;
    if (!read_long(input, &value, error))
        return false;
    if (type->form == AVRO_INT && (value < INT32_MIN || value > INT32_MAX))
        return fail_mismatch(error, "an int has more than 32 bits");

    logical_type_add_integer(input->tree, type->logical, value);
    return true;
}

static bool decode_float(Input *input, const AvroType *type, GError **error)
{
    bool is_single = type->form == AVRO_FLOAT;
    size_t size = is_single ? sizeof(float) : sizeof(double);
    const uint8_t *bytes = NULL;
    if (!take(input, size, &bytes, error))
        return false;

    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    bits = GUINT64_FROM_LE(bits);

    double value;
    if (is_single) {
        uint32_t single_bits = (uint32_t)bits;
        float single;
        memcpy(&single, &single_bits, sizeof single);
        value = single;
    } else {
        memcpy(&value, &bits, sizeof value);
    }

    scalar_text_append_float(datum_tree_begin_scalar(input->tree), value, is_single);
    datum_tree_end_scalar(input->tree, type->kind);
    return true;
}

/* Decodes the content of a big-decimal, which is Avro again: the bytes of the digits, and then the scale. */
static bool decode_big_decimal(Input content, const AvroType *type, GError **error)
{
    const uint8_t *digits = NULL;
    size_t size = 0;
    int64_t scale = 0;
    if (!read_sized(&content, &digits, &size, error))
        return false;
    if (!read_long(&content, &scale, error))
        return false;

    logical_type_add_bytes(content.tree, type->logical, scale, digits, size);
    return true;
}

/* Decodes a string, bytes or a fixed. */
static bool decode_bytes(Input *input, const AvroType *type, GError **error)
{
    const uint8_t *bytes = NULL;
    size_t size = type->size;
    bool is_read =
        type->form == AVRO_FIXED ? take(input, size, &bytes, error) : read_sized(input, &bytes, &size, error);
    if (!is_read)
        return false;

    if (type->is_big_decimal)
        return decode_big_decimal((Input){.tree = input->tree, .next = bytes, .end = bytes + size}, type, error);
    if (type->form == AVRO_STRING)
        logical_type_add_string(input->tree, type->logical, (const char *)bytes, size);
    else
        logical_type_add_bytes(input->tree, type->logical, type->scale, bytes, size);
    return true;
}

static bool decode_enum(Input *input, const AvroType *type, GError **error)
{
    const AvroMember *symbol = read_choice(input, type, error);
    if (!symbol)
        return false;

    datum_tree_add(input->tree, type->kind, symbol->name, symbol->name_size);
    return true;
}

static bool decode_member(Input *input, const AvroMember *member, unsigned depth, GError **error)
{
    datum_tree_name(input->tree, member->name, member->name_size);
    return decode_value(input, member->type, depth + 1, error);
}

static bool decode_record(Input *input, const AvroType *type, unsigned depth, GError **error)
{
    unsigned record = datum_tree_open(input->tree, DATUM_OBJECT);
    for (unsigned i = 0; i < type->members->len; i++)
        if (!decode_member(input, &g_array_index(type->members, AvroMember, i), depth, error))
            return false;

    datum_tree_close(input->tree, record);
    logical_type_finish_record(input->tree, type->logical, record);
    return true;
}

static bool decode_union(Input *input, const AvroType *type, unsigned depth, GError **error)
{
    const AvroMember *branch = read_choice(input, type, error);
    if (!branch)
        return false;

    if (branch->type->form == AVRO_NULL) {
        datum_tree_add_null(input->tree, type->kind);
        return true;
    }
    if (!type->wraps_values || depth == 0)
        return decode_value(input, branch->type, depth, error);

    unsigned wrapper = datum_tree_open(input->tree, DATUM_OBJECT);
    if (!decode_member(input, branch, depth, error))
        return false;
    datum_tree_close(input->tree, wrapper);
    return true;
}

/* Reads how many items the next block of an array or a map has. A count of 0 ends the blocks. */
static bool read_block_count(Input *input, uint64_t *count, GError **error)
{
    int64_t written_count = 0;
    if (!read_long(input, &written_count, error))
        return false;

    *count = (uint64_t)written_count;
    if (written_count >= 0)
        return true;

    /* A negative count is followed by the block's size in bytes, for readers that want to skip it. */
    *count = -*count;
    int64_t block_size;
    return read_long(input, &block_size, error);
}

static bool decode_item(Input *input, const AvroType *container, unsigned depth, GError **error)
{
    if (container->form == AVRO_MAP) {
        const uint8_t *key = NULL;
        size_t size = 0;
        if (!read_sized(input, &key, &size, error))
            return false;
        datum_tree_name(input->tree, (const char *)key, size);
    }
    return decode_value(input, container->items, depth + 1, error);
}

/* Decodes an array or a map. */
static bool decode_blocks(Input *input, const AvroType *type, unsigned depth, GError **error)
{
    unsigned container = datum_tree_open(input->tree, type->form == AVRO_MAP ? DATUM_OBJECT : DATUM_ARRAY);

    uint64_t count = 0;
    do {
        if (!read_block_count(input, &count, error))
            return false;
        for (uint64_t i = 0; i < count; i++)
            if (!decode_item(input, type, depth, error))
                return false;
    } while (count > 0);

    datum_tree_close(input->tree, container);
    return true;
}

static bool decode_value(Input *input, const AvroType *type, unsigned depth, GError **error)
{
    if (!datum_tree_check_limits(input->tree, depth, error))
        return false;

    switch (type->form) {
    case AVRO_NULL:
        datum_tree_add_null(input->tree, KIND_NULL);
        return true;
    case AVRO_BOOLEAN:
        return decode_boolean(input, type, error);
    case AVRO_INT:
    case AVRO_LONG:
        return decode_integer(input, type, error);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return decode_float(input, type, error);
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED:
        return decode_bytes(input, type, error);
    case AVRO_ENUM:
        return decode_enum(input, type, error);
    case AVRO_RECORD:
        return decode_record(input, type, depth, error);
    case AVRO_UNION:
        return decode_union(input, type, depth, error);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return decode_blocks(input, type, depth, error);
    }
    g_assert_not_reached();
}

bool avro_decode(DatumTree *tree, const AvroType *type, const uint8_t *bytes, size_t size, GError **error)
{
    Input input = {.tree = tree, .next = bytes, .end = bytes + size};
    if (!decode_value(&input, type, 0, error))
        return false;
    if (input.next != input.end)
        return fail_mismatch(error, "it has bytes left over");
    return true;
}
