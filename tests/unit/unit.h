/* What every file of unit tests shares.
 *
 * A file is one suite. It declares its tests with TEST, TEST_EACH or TEST_SEEDS, and they register themselves, so
 * none can be left off a list. Check runs each in a process of its own, so none sees another's secrets or variables. */
#pragma once

#include <check.h>
#undef fail /* common/base/error.h has its own */

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/protocol/accumulator.h"

void unit_register(const TTest *test, int rounds);

#define TEST_ROUNDS(name, rounds)                                                                                      \
    static void name(int round);                                                                                       \
    __attribute__((constructor)) static void name##_register(void)                                                     \
    {                                                                                                                  \
        static const TTest test = {#name, name, __FILE__, __LINE__};                                                   \
        unit_register(&test, (rounds));                                                                                \
    }                                                                                                                  \
    static void name(int round)

#define TEST(name) TEST_ROUNDS(name, 1)

/* Runs once for each `row` of an array. A failure gives the row's index after the test's name. */
#define TEST_EACH(name, table)                                                                                         \
    static void name##_row(const typeof((table)[0]) *row);                                                             \
    TEST_ROUNDS(name, G_N_ELEMENTS(table))                                                                             \
    {                                                                                                                  \
        name##_row(&(table)[round]);                                                                                   \
    }                                                                                                                  \
    static void name##_row(const typeof((table)[0]) *row)

/* Runs a few times, each with `random` seeded by the index that a failure gives. */
#define TEST_SEEDS(name)                                                                                               \
    static void name##_seeded(GRand *random);                                                                          \
    TEST_ROUNDS(name, 3)                                                                                               \
    {                                                                                                                  \
        g_autoptr(GRand) random = g_rand_new_with_seed(round);                                                         \
        name##_seeded(random);                                                                                         \
    }                                                                                                                  \
    static void name##_seeded(GRand *random)

/* Parses JSON that is written with ' for ", or returns NULL for NULL. */
json_t *json_of(const char *text);

/* Decodes an accumulator that is written as for json_of(). */
Accumulator *accumulator_of(const char *text);

/* Compares an accumulator's encoded form. */
#define assert_accumulator(actual, expected)                                                                           \
    do {                                                                                                               \
        json_auto_t *encoded = accumulator_to_json(actual);                                                            \
        assert_json(encoded, (expected));                                                                              \
    } while (0)

/* Each of these fails at the caller's line. */
#define assert_json(actual, expected) assert_json_at(__FILE__, __LINE__, (actual), (expected))
void assert_json_at(const char *file, int line, const json_t *actual, const char *expected);

/* Frees `actual`. Either may be NULL. */
#define assert_made(actual, expected) assert_made_at(__FILE__, __LINE__, (actual), (expected))
void assert_made_at(const char *file, int line, char *actual, const char *expected);

/* `expected` is the whole message, after the error's setting if it has one. */
#define assert_error(error, class, expected) assert_error_at(__FILE__, __LINE__, (error), (class), (expected))
void assert_error_at(const char *file, int line, const GError *error, ErrorClass class, const char *expected);

#define assert_no_error(error) assert_made((error) ? g_strdup((error)->message) : NULL, NULL)
