/* Settings, each declared once, as a row of a table.
 *
 * The same kind of table describes tidemark.yaml, command-line options and RPC parameters. Its rows drive validation,
 * defaults, redaction, help and the reference pages, so those cannot disagree. A table ends with an empty row:
 *
 *   static const Setting PAGE_SETTINGS[] = {
 *       {"size", SETTING_INTEGER, .default_value = "100", .min = 1, .max = 1000, .help = "Rows in a page."},
 *       {"timeout", SETTING_DURATION, .help = "The deadline of one page."},
 *       {},
 *   };
 *
 * With that table, settings_parse() turns {"timeout": "2s"} into {"size": 100, "timeout": 2000}. Code that reads the
 * result can trust its types, and finds every setting there that is required or has a default. */
#pragma once

#include <stdint.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/config/suggest.h"

/* What a value is after parsing. Any single value may be given as text, since our YAML reader types nothing. */
typedef enum {
    SETTING_TEXT,     /* text that is not empty */
    SETTING_INTEGER,  /* an integer; may be given as 10_000 */
    SETTING_BOOLEAN,  /* a boolean; may also be given as yes, no, on or off */
    SETTING_DURATION, /* an integer of milliseconds; given with its unit, as 30s */
    SETTING_NAMES,    /* an array of different texts, none of them empty; given as one or as a list */
    SETTING_WORDS,    /* an array of at least one text, with repeats allowed; given as one or as a list */
    SETTING_PAIRS,    /* an object of texts, with keys of the user's choice */
    SETTING_GROUP,    /* an object of `members`; there even if it was not given, unless it `is_optional` */
    SETTING_LIST,     /* an array of objects of `members`; given as one or as a list */
    SETTING_ANY,      /* any value, which its reader checks */
    SETTING_OBJECT,   /* any object, which its reader checks */
} SettingType;

typedef struct Setting {
    const char *name;
    SettingType type;
    bool required;
    bool secret;        /* its value is redacted wherever it turns up */
    bool is_optional;   /* for a group: the result has it only if it was given */
    bool has_shorthand; /* for a group or a list: a value that is not a map stands for the first of `members` */
    bool identity;      /* changing it makes a checkpoint wrong; see settings_identity() */
    const char *help;
    const char *importance;    /* high, medium or low; NULL to go by whether it is required or has a default */
    const char *default_value; /* as a user would write it */

    /* The bounds of an integer or a duration. With a `max` of 0, an integer has only `min`, and a duration neither. */
    int64_t min;
    int64_t max;

    const char *const *choices;    /* for text: the values that are allowed, ending with NULL; or NULL for any */
    const struct Setting *members; /* for a group or a list: the table of its settings */
} Setting;

/* These make an array that ends with NULL: of texts, as for Setting.choices, and of tables, as the functions below
 * take. Several tables are read as one. */
#define SETTING_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SETTING_TABLES(...) ((const Setting *const[]){__VA_ARGS__, NULL})

/* Checks the object `given`, which may be NULL, against `tables`. A member that is null counts as not given. Returns a
 * new object with typed values and defaults, in the order of the tables. Fails with a config error that names the
 * setting, if one is unknown, missing or malformed. */
json_t *settings_parse(const Setting *const *tables, const json_t *given, GError **error);

/* The row called `name`, or NULL. The members of groups are not searched. */
const Setting *settings_find(const Setting *const *tables, const char *name);

/* Adds a text or an integer to the array `secrets`, as text. Does nothing for any other `value`, or for NULL. */
void settings_add_secret(json_t *secrets, json_t *value);

/* Adds to the array `secrets` the value of every setting in `parsed` that is marked secret, also within groups. Of
 * SETTING_PAIRS, it also adds each value whose key is named like a credential. `parsed` may be NULL. */
void settings_collect_secrets(const Setting *const *tables, const json_t *parsed, json_t *secrets);

/* Returns a new object with only those values of `parsed` that are marked as identity, also within groups. A checkpoint
 * is stored with a hash of this, and is not used once that has changed. */
json_t *settings_identity(const Setting *const *tables, const json_t *parsed);

/* Checks that each text in the array `names`, the value of `setting`, is in the array `columns` or equals
 * `extra_column`. `names` and `extra_column` may be NULL. Fails with a config error about `setting`, and a hint. */
bool settings_check_names(const json_t *names, const char *setting, const json_t *columns, const char *extra_column,
                          GError **error);
