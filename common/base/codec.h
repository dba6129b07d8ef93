/* Converts between JSON objects and C structs, by a table that has one row for each member.
 *
 * JSON is only an encoding here. A value is decoded once, where it enters a process, and a member that is missing or of
 * the wrong type is an error at that point. All later code reads fields. One table serves decoding, encoding and
 * freeing, so the three cannot disagree. For example:
 *
 *     typedef struct { char *table; int64_t rows; bool is_empty; } Count;
 *
 *     static const Member COUNT_MEMBERS[] = {
 *         {"table", MEMBER_TEXT(Count, table), .is_required = true},
 *         {"rows", MEMBER_INTEGER(Count, rows)},
 *         {"empty", MEMBER_FLAG(Count, is_empty)},
 *         {},
 *     };
 *     const Codec COUNT_CODEC = {"a count", sizeof(Count), COUNT_MEMBERS};
 *
 * A struct owns all that its members point to. A member that is absent or null decodes as NULL, 0 or false, and such a
 * value is left out when the struct is encoded, unless the member is required. Keys that the table does not list are
 * ignored, so that a newer release may add some. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"
#include "common/base/json.h"

/* A list of strings. It is held as a JSON array, because such lists are passed to SQL as they are. */
typedef json_t Names;

typedef enum {
    MEMBER_TYPE_END, /* of the row that ends a table */
    MEMBER_TYPE_FLAG,
    MEMBER_TYPE_INTEGER,
    MEMBER_TYPE_TEXT,
    MEMBER_TYPE_CHOICE,
    MEMBER_TYPE_NUMBERED_CHOICE,
    MEMBER_TYPE_NAMES,
    MEMBER_TYPE_ARRAY,
    MEMBER_TYPE_OBJECT,
    MEMBER_TYPE_ANY,
    MEMBER_TYPE_STRUCT,
    MEMBER_TYPE_LIST,
    MEMBER_TYPE_MAP,
    MEMBER_TYPE_INLINE,
    MEMBER_TYPE_GROUP,
} MemberType;

typedef struct Codec Codec;

typedef struct {
    const char *key; /* in the JSON object. NULL for an inline struct, or for a member that never leaves its process */
    MemberType type;
    size_t offset;
    const Codec *codec;
    const char *const *choices;
    int choice_count;

    bool is_required;   /* decoding fails without it, and it is encoded even if it is 0 or empty */
    bool is_never_null; /* an array or an object that starts out empty, and is left out of the JSON while it is */
    bool is_read_only;  /* it is a view of JSON that another member holds whole, and so is not encoded */
} Member;

struct Codec {
    const char *name; /* for messages, as "a plan" */
    size_t size;
    const Member *members;

    /* For what no row can say. Each runs after the rows have been handled, and may be NULL. */
    bool (*finish_decoding)(void *value, const json_t *json, GError **error);
    void (*finish_encoding)(const void *value, json_t *json);
};

/* The offset of a field, which does not compile unless the field has the type that is expected. */
#define MEMBER_OFFSET(Type, field, Expected) _Generic(((Type *)NULL)->field, Expected : offsetof(Type, field))
#define MEMBER_ENUM_OFFSET(Type, field) MEMBER_OFFSET(Type, field, unsigned)

#define MEMBER_FLAG(Type, field) MEMBER_TYPE_FLAG, MEMBER_OFFSET(Type, field, bool)
#define MEMBER_INTEGER(Type, field) MEMBER_TYPE_INTEGER, MEMBER_OFFSET(Type, field, int64_t)
#define MEMBER_TEXT(Type, field) MEMBER_TYPE_TEXT, MEMBER_OFFSET(Type, field, char *)

/* An enum, encoded as its entry in the array `names`. A value whose entry is NULL stands for an absent member. */
#define MEMBER_CHOICE(Type, field, names)                                                                              \
    MEMBER_TYPE_CHOICE, MEMBER_ENUM_OFFSET(Type, field), .choices = (names), .choice_count = G_N_ELEMENTS(names)

/* An enum, encoded as its number, from 0 to `last`. */
#define MEMBER_NUMBERED_CHOICE(Type, field, last)                                                                      \
    MEMBER_TYPE_NUMBERED_CHOICE, MEMBER_ENUM_OFFSET(Type, field), .choice_count = (last) + 1

/* JSON that is kept as it is, once its type has been checked. */
#define MEMBER_NAMES(Type, field) MEMBER_TYPE_NAMES, MEMBER_OFFSET(Type, field, json_t *)
#define MEMBER_ARRAY(Type, field) MEMBER_TYPE_ARRAY, MEMBER_OFFSET(Type, field, json_t *)
#define MEMBER_OBJECT(Type, field) MEMBER_TYPE_OBJECT, MEMBER_OFFSET(Type, field, json_t *)
#define MEMBER_ANY(Type, field) MEMBER_TYPE_ANY, MEMBER_OFFSET(Type, field, json_t *)

/* A pointer to another struct; a GPtrArray of them; and a GHashTable of them by name. The last two are never NULL. */
#define MEMBER_STRUCT(Type, field, its_codec) MEMBER_TYPE_STRUCT, offsetof(Type, field), .codec = &(its_codec)
#define MEMBER_LIST(Type, field, its_codec)                                                                            \
    MEMBER_TYPE_LIST, MEMBER_OFFSET(Type, field, GPtrArray *), .codec = &(its_codec)
#define MEMBER_MAP(Type, field, its_codec)                                                                             \
    MEMBER_TYPE_MAP, MEMBER_OFFSET(Type, field, GHashTable *), .codec = &(its_codec)

/* A struct within the struct, whose members are in the same JSON object. */
#define MEMBER_INLINE(Type, field, its_codec) MEMBER_TYPE_INLINE, offsetof(Type, field), .codec = &(its_codec)

/* More fields of the same struct, whose members are in a JSON object of their own. */
#define MEMBER_GROUP(its_codec) MEMBER_TYPE_GROUP, 0, .codec = &(its_codec)

/* Returns a new struct with no member set. */
void *codec_new(const Codec *codec);

/* Returns a new struct, or fails with ERROR_PERMANENT and names the member that is missing or mistyped. The struct
 * shares its JSON members with `json`. */
void *codec_decode(const Codec *codec, const json_t *json, GError **error);

/* Returns a new JSON object, which shares the struct's JSON members. */
json_t *codec_encode(const Codec *codec, const void *value);

/* Frees a struct and all that it owns. `value` may be NULL. */
void codec_free(const Codec *codec, void *value);

/* As codec_new(), codec_decode() and codec_free(), for a struct whose own memory is the caller's. codec_read() needs a
 * struct that has been through codec_init(). It replaces only the members that `json` has, so it can also update one.
 */
void codec_init(const Codec *codec, void *value);
bool codec_read(const Codec *codec, void *value, const json_t *json, GError **error);
void codec_clear(const Codec *codec, void *value);

/* Converts between a JSON array and a GPtrArray that does not own its structs; free it with codec_free_list(). */
bool codec_read_list(const Codec *codec, GPtrArray *list, const json_t *array, GError **error);
json_t *codec_encode_list(const Codec *codec, const GPtrArray *list);
void codec_free_list(const Codec *codec, GPtrArray *list);

/* Declares a type's codec, and defines NOUN_new(), NOUN_from_json(), NOUN_to_json(), NOUN_free() and g_autoptr(Type).
 */
#define DECLARE_CODEC(Type, noun, CODEC)                                                                               \
    extern const Codec CODEC;                                                                                          \
    static inline Type *noun##_new(void)                                                                               \
    {                                                                                                                  \
        return codec_new(&(CODEC));                                                                                    \
    }                                                                                                                  \
    static inline Type *noun##_from_json(const json_t *json, GError **error)                                           \
    {                                                                                                                  \
        return codec_decode(&(CODEC), json, error);                                                                    \
    }                                                                                                                  \
    static inline json_t *noun##_to_json(const Type *value)                                                            \
    {                                                                                                                  \
        return codec_encode(&(CODEC), value);                                                                          \
    }                                                                                                                  \
    static inline void noun##_free(Type *value)                                                                        \
    {                                                                                                                  \
        codec_free(&(CODEC), value);                                                                                   \
    }                                                                                                                  \
    G_DEFINE_AUTOPTR_CLEANUP_FUNC(Type, noun##_free)

/* Declares `item` as a `Type *`, and sets it to each element of a GPtrArray in turn. Its index is `item_index`. */
#define list_each(Type, item, list)                                                                                    \
    for (unsigned item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                                     \
        for (Type * item; item##_index < (list)->len && (item = (list)->pdata[item##_index]); item##_index++)
