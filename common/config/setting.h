/* Settings, each declared once, as a row of a table that ends with an empty row.
 *
 * The same rows describe tidemark.yaml, command-line options and RPC parameters, and drive their
 * validation, defaults, redaction, help and reference pages. */
#pragma once

#include <stdint.h>

#include "common/base/clock.h"
#include "common/base/error.h"

/* What a value is after parsing. Any scalar may be given as text, since YAML types nothing. */
typedef enum {
    SETTING_TEXT,
    SETTING_INTEGER,
    SETTING_BOOLEAN,
    SETTING_DURATION, /* milliseconds */
    SETTING_NAMES,    /* an array of text; given as one or as a list */
    SETTING_WORDS,    /* likewise, but a word may repeat */
    SETTING_PAIRS,    /* an object of text, with keys of the user's choice */
    SETTING_GROUP,    /* an object of `members`; there even if it was not given */
    SETTING_LIST,     /* an array of objects of `members` */
    SETTING_ANY,      /* any value, which its reader checks */
    SETTING_OBJECT,   /* any object, which its reader checks */
} SettingType;

typedef struct Setting {
    const char *name;
    SettingType type;
    bool required;
    bool secret;
    bool is_optional;   /* for a group: it is there only if it was given */
    bool has_shorthand; /* for a group: one value may stand for its first member */
    bool identity;      /* changing it makes a checkpoint wrong */
    const char *help;
    const char *importance;        /* high, medium or low; NULL to go by whether it is required or has a default */
    const char *default_value;     /* the default, as a user would write it */
    int64_t min, max;              /* for integers and durations; a `max` of 0 is no bounds */
    const char *const *choices;    /* for text; ends with NULL */
    const struct Setting *members; /* for a group or a list */
} Setting;

#define SETTING_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SETTING_TABLES(...) ((const Setting *const[]){__VA_ARGS__, NULL})

/* Checks `given`, which may be NULL, against the tables together. Returns a new object with typed
 * values and defaults, or a config error that names the setting. */
json_t *settings_parse(const Setting *const *tables, const json_t *given, GError **error);

const Setting *settings_find(const Setting *const *tables, const char *name);

/* Adds to the array `secrets` every value in `parsed` that is marked secret or named like one. */
void settings_collect_secrets(const Setting *const *tables, const json_t *parsed, json_t *secrets);

/* A new object with only those values of `parsed` that are marked as identity. */
json_t *settings_identity(const Setting *const *tables, const json_t *parsed);

/* "Did you mean …?" for the nearest of the array `known`, or else a list of them. Newly allocated. */
char *settings_suggest(const char *unknown, const json_t *known);
/* Fails, about `setting`, for any of `names` that is neither in the array of columns `known`, nor is `also`. */
bool settings_check_names(const json_t *names, const char *setting, const json_t *known, const char *also,
                          GError **error);
