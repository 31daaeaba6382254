/* Calls that need no job. */
#include <errno.h>
#include <pthread.h>

#include "suite.h"

TEST(versions)
{
    assert_string_equal(cti_version(), text("2.%d.%d", CTI_PACKAGE_MINOR, CTI_PACKAGE_REVISION));
    assert_int_equal(cti_extensions(), CTI_EXTENSIONS);
}

TEST(manager_is_found_and_named)
{
    static const char *const names[] = {
        [CTI_WLM_SLURM] = "slurm", [CTI_WLM_SSH] = "generic", [CTI_WLM_ALPS] = "alps",
        [CTI_WLM_PALS] = "pals",   [CTI_WLM_FLUX] = "flux",   [CTI_WLM_LOCALHOST] = "localhost"};
    for (cti_wlm_type_t wlm = CTI_WLM_SLURM; wlm <= CTI_WLM_LOCALHOST; wlm++)
        assert_string_equal(cti_wlm_type_toString(wlm), names[wlm]);
    assert_non_null(cti_wlm_type_toString(CTI_WLM_NONE));
    assert_non_null(cti_wlm_type_toString((cti_wlm_type_t)99));

    void *ops = NULL;
    assert_string_equal(cti_wlm_type_toString(cti_current_wlm()), ask_launcher("echo $wlm"));
    assert_int_equal(cti_open_ops(&ops), cti_current_wlm());
    assert_non_null(ops);
    assert_true(strlen(keep(GOT(cti_explainWlm()))) > 10);
}

TEST(error_text)
{
    char cut[8];
    assert_string_equal(cti_error_str(), "Unknown CTI error");
    assert_int_equal(cti_releaseAppBarrier(4711), 1);
    assert_contains(cti_error_str(), "4711");
    OK(cti_error_str_r(cut, sizeof cut));
    assert_string_equal(cut, text("%.7s", cti_error_str()));
    assert_int_equal(cti_error_str_r(cut, 0), ERANGE);
}

static void *fail_in_thread(void *saw_only_its_own)
{
    bool fresh = strcmp(cti_error_str(), "Unknown CTI error") == 0;
    cti_releaseAppBarrier(815);
    *(bool *)saw_only_its_own = fresh && strstr(cti_error_str(), "815");
    return NULL;
}

TEST(errors_are_per_thread)
{
    pthread_t thread;
    bool saw_only_its_own = false;
    cti_releaseAppBarrier(4711);
    OK(pthread_create(&thread, NULL, fail_in_thread, &saw_only_its_own));
    OK(pthread_join(thread, NULL));
    assert_true(saw_only_its_own);
    assert_contains(cti_error_str(), "4711");
}

TEST(attributes)
{
    static const struct {
        cti_attr_type_t attribute;
        const char *initial, *good, *bad;
    } cases[] = {
        {CTI_ATTR_STAGE_DEPENDENCIES, "1", "0", "perhaps"},
        {CTI_LOG_DIR, "/tmp", "/var/tmp", "/no/such/directory"},
        {CTI_PMI_FOPEN_TIMEOUT, "60", "5", "soon"},
        {CTI_EXTRA_SLEEP, "0", "3", "-1"},
        {CTI_DEBUG, "0", "0", "perhaps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *before = GOT(cti_getAttribute(cases[i].attribute));
        OK(cti_setAttribute(cases[i].attribute, cases[i].good));
        assert_refused(cti_setAttribute(cases[i].attribute, cases[i].bad), 1, cases[i].bad);
        assert_int_equal(cti_setAttribute(cases[i].attribute, NULL), 1);
        assert_string_equal(cti_getAttribute(cases[i].attribute), cases[i].good);
        assert_string_equal(before, cases[i].initial);
    }
    assert_int_equal(cti_setAttribute((cti_attr_type_t)99, "1"), 1);
    assert_null(cti_getAttribute((cti_attr_type_t)99));
}

TEST(symbols_defined_or_imported)
{
    const char *show = program("value1/show1");
    assert_int_equal(cti_containsSymbols(show, LIST("main", "outer_value"), CTI_SYMBOLS_ALL),
                     CTI_SYMBOLS_YES);
    assert_int_equal(cti_containsSymbols(show, LIST("main", "outer"), CTI_SYMBOLS_ALL),
                     CTI_SYMBOLS_NO);
    assert_int_equal(cti_containsSymbols(show, LIST("outer", "printf"), CTI_SYMBOLS_ANY),
                     CTI_SYMBOLS_YES);
    assert_int_equal(cti_containsSymbols(show, LIST("MPI_Init"), CTI_SYMBOLS_ANY), CTI_SYMBOLS_NO);

    assert_refused(cti_containsSymbols("absent", LIST("main"), CTI_SYMBOLS_ANY), CTI_SYMBOLS_ERROR,
                   "absent");
    assert_refused(cti_containsSymbols(write_file("prose", "main"), LIST("main"), CTI_SYMBOLS_ANY),
                   CTI_SYMBOLS_ERROR, "prose");
    assert_int_equal(cti_containsSymbols(NULL, LIST("main"), CTI_SYMBOLS_ANY), CTI_SYMBOLS_ERROR);
    assert_int_equal(cti_containsSymbols(show, NULL, CTI_SYMBOLS_ANY), CTI_SYMBOLS_ERROR);
}
