/* The calls that are about the library itself. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/wlm_name.h"
#include "frontend/client.h"

/* A value that was handed out must stay good, so each that was ever set is kept. */
struct value {
    struct value *previous;
    char text[];
};

static struct value *_Atomic attributes[CTI_EXTRA_SLEEP + 1];

const char *cti_version(void)
{
    return CTI_PACKAGE_VERSION;
}

int cti_extensions(void)
{
    return CTI_EXTENSIONS;
}

const char *cti_error_str(void)
{
    return *error_text() ? error_text() : "Unknown CTI error";
}

int cti_error_str_r(char *buffer, size_t size)
{
    if (!buffer || size == 0)
        return ERANGE;
    snprintf(buffer, size, "%s", cti_error_str());
    return 0;
}

cti_wlm_type_t cti_current_wlm(void)
{
    CALL(call, CALL_WLM);
    return call_make(&call) < 0 ? CTI_WLM_NONE : get_u32(&call.results);
}

char *cti_explainWlm(void)
{
    CALL(call, CALL_WLM);
    if (call_make(&call) < 0)
        return NULL;
    get_u32(&call.results);
    return allocated(strdup(get_text(&call.results)));
}

const char *cti_wlm_type_toString(cti_wlm_type_t wlm)
{
    return wlm_name(wlm);
}

char *cti_getHostname(void)
{
    CALL(call, CALL_HOSTNAME);
    return call_for_text(&call);
}

static int check_attribute(cti_attr_type_t attribute, const char *value)
{
    struct stat status;

    switch (attribute) {
    case CTI_ATTR_STAGE_DEPENDENCIES:
    case CTI_DEBUG:
        if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
            return failure("this attribute takes 0 or 1, not '%s'", value);
        return 0;
    case CTI_LOG_DIR:
        if (stat(value, &status) < 0 || !S_ISDIR(status.st_mode) || access(value, W_OK | X_OK) < 0)
            return failure("%s is not a directory that logs can be written in", value);
        return 0;
    case CTI_PMI_FOPEN_TIMEOUT:
    case CTI_EXTRA_SLEEP:
        if (value[strspn(value, "0123456789")])
            return failure("this attribute takes whole seconds, not '%s'", value);
        return 0;
    }
    return failure("there is no attribute %d", (int)attribute);
}

int cti_setAttribute(cti_attr_type_t attribute, const char *value)
{
    if (!is_given(value, "value") || check_attribute(attribute, value) < 0)
        return 1;
    struct value *kept = allocated(malloc(sizeof *kept + strlen(value) + 1));
    if (!kept)
        return 1;
    stpcpy(kept->text, value);
    kept->previous = atomic_exchange(&attributes[attribute], kept);
    return 0;
}

const char *cti_getAttribute(cti_attr_type_t attribute)
{
    const struct value *set =
        (unsigned)attribute < COUNT_OF(attributes) ? attributes[attribute] : NULL;
    const char *variable;

    if (set)
        return set->text;
    switch (attribute) {
    case CTI_ATTR_STAGE_DEPENDENCIES:
        return "1";
    case CTI_LOG_DIR:
        variable = getenv(CTI_LOG_DIR_ENV_VAR);
        return variable && *variable ? variable : "/tmp";
    case CTI_DEBUG:
        variable = getenv(CTI_DBG_ENV_VAR);
        return variable && *variable && strcmp(variable, "0") != 0 ? "1" : "0";
    case CTI_PMI_FOPEN_TIMEOUT:
        return "60";
    case CTI_EXTRA_SLEEP:
        return "0";
    }
    error_set("there is no attribute %d", (int)attribute);
    return NULL;
}

cti_symbol_result_t cti_containsSymbols(const char *path, const char *const symbols[],
                                        cti_symbol_query_t query)
{
    if (!is_given(path, "path") || !is_present(symbols, "list of symbols"))
        return CTI_SYMBOLS_ERROR;

    CALL(call, CALL_CONTAINS_SYMBOLS);
    put_text(&call.request, path);
    put_strv(&call.request, (char *const *)symbols);
    put_u32(&call.request, query);
    if (call_make(&call) < 0)
        return CTI_SYMBOLS_ERROR;
    return get_u32(&call.results) ? CTI_SYMBOLS_YES : CTI_SYMBOLS_NO;
}
