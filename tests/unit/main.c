/* Runs the unit tests. CK_RUN_SUITE=watermark picks a file, and CK_RUN_CASE=name a test. */
#include <sodium.h>

#include "tests/unit/unit.h"

enum { TIMEOUT_S = 60 }; /* only against a hang */

static SRunner *runner;

/* The tests of one file register one after another. */
static Suite *suite_of(const char *file)
{
    static const char *last_name;
    static Suite *suite;
    g_autofree char *base = g_path_get_basename(file);
    const char *name = g_intern_string(g_strdelimit(base, ".", '\0'));
    if (name != last_name) {
        last_name = name;
        suite = suite_create(name);
        runner = runner ?: srunner_create(NULL);
        srunner_add_suite(runner, suite);
    }
    return suite;
}

void unit_register(const TTest *test, int rounds)
{
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_S);
    tcase_add_loop_test(tcase, test, 0, rounds);
    suite_add_tcase(suite_of(test->file), tcase);
}

int main(void)
{
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
