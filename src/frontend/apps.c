/* The calls that start, steer and end jobs. */
#include <fcntl.h>
#include <unistd.h>

#include "frontend/client.h"

struct streams {
    int in, out, err;
};

static int or_null(int fd, int null)
{
    return fd >= 0 ? fd : null;
}

/* One of the caller's own streams, which it may have closed. */
static int own_stream(int fd, int null)
{
    return fd != null && fcntl(fd, F_GETFD) >= 0 ? fd : null;
}

static cti_app_id_t launch(bool whole, const char *const words[], cti_hold_t hold,
                           struct streams streams, const char *directory, const char *const env[],
                           int *status)
{
    if (status)
        *status = LAUNCH_NOTHING_RAN;
    if (!is_present(words ? words[0] : NULL, "command to launch"))
        return 0;
    const int given[] = {streams.in, streams.out, streams.err};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        if (given[i] != -1 && fcntl(given[i], F_GETFD) < 0) {
            error_set("descriptor %d is not open", given[i]);
            return 0;
        }
    }
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    CALL(call, CALL_LAUNCH);

    put_u32(&call.request, whole);
    put_strv(&call.request, (char *const *)words);
    put_u32(&call.request, hold);
    put_text(&call.request, directory);
    put_strv(&call.request, (char *const *)env);
    call.fds[call.fd_count++] = or_null(streams.in, null);
    call.fds[call.fd_count++] = or_null(streams.out, own_stream(STDOUT_FILENO, null));
    call.fds[call.fd_count++] = or_null(streams.err, own_stream(STDERR_FILENO, null));
    call.cancellable = true;
    if (call_make(&call) == 0)
        return (cti_app_id_t)get_u64(&call.results);
    if (status && call.unanswered)
        *status = LAUNCH_MAY_HAVE_RUN;
    else if (status && reader_has_more(&call.results))
        *status = (int)get_u32(&call.results);
    return 0;
}

static cti_app_id_t launch_with_file(const char *const argv[], cti_hold_t hold, int out, int err,
                                     const char *input, const char *directory,
                                     const char *const env[])
{
    /* Opening a FIFO would otherwise wait for its writer. */
    AUTO_CLOSE int in = input ? open(input, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (input && (in < 0 || fcntl(in, F_SETFL, 0) < 0)) {
        error_set("cannot read the input file %s: %m", input);
        return 0;
    }
    return launch(false, argv, hold, (struct streams){in, out, err}, directory, env, NULL);
}

cti_app_id_t cti_launchApp(const char *const argv[], int out, int err, const char *inputFile,
                           const char *chdirPath, const char *const env[])
{
    return launch_with_file(argv, CTI_HOLD_NONE, out, err, inputFile, chdirPath, env);
}

cti_app_id_t cti_launchApp_fd(const char *const argv[], int out, int err, int in,
                              const char *chdirPath, const char *const env[])
{
    return launch(false, argv, CTI_HOLD_NONE, (struct streams){in, out, err}, chdirPath, env, NULL);
}

cti_app_id_t cti_launchAppBarrier(const char *const argv[], int out, int err, const char *inputFile,
                                  const char *chdirPath, const char *const env[])
{
    return launch_with_file(argv, CTI_HOLD_PROGRAM, out, err, inputFile, chdirPath, env);
}

cti_app_id_t cti_launchAppBarrier_fd(const char *const argv[], int out, int err, int in,
                                     const char *chdirPath, const char *const env[])
{
    return launch(false, argv, CTI_HOLD_PROGRAM, (struct streams){in, out, err}, chdirPath, env,
                  NULL);
}

cti_app_id_t cti_launchCommand(const char *const command[], cti_hold_t hold, int out, int err,
                               int in, const char *chdirPath, const char *const env[], int *status)
{
    return launch(true, command, hold, (struct streams){in, out, err}, chdirPath, env, status);
}

int cti_releaseAppBarrier(cti_app_id_t app)
{
    CALL_ON(call, CALL_RELEASE_BARRIER, app);
    return call_for_status(&call);
}

int cti_signalRanks(cti_app_id_t app, const char *ranks, int signal)
{
    CALL_ON(call, CALL_SIGNAL, app);
    put_text(&call.request, ranks);
    put_u32(&call.request, (uint32_t)signal);
    return (ranks && !is_given(ranks, "rank")) || call_for_status(&call);
}

int cti_killApp(cti_app_id_t app, int signal)
{
    return cti_signalRanks(app, NULL, signal);
}

int cti_appIsValid(cti_app_id_t app)
{
    return handle_is_valid(HANDLE_APP, app);
}

int cti_waitApp(cti_app_id_t app, double seconds, int *status)
{
    CALL_ON(call, CALL_WAIT_APP, app);
    return call_for_end(&call, seconds, status);
}

int cti_getAppDescriptor(cti_app_id_t app)
{
    CALL_ON(call, CALL_WATCH_APP, app);
    return call_for_descriptor(&call);
}

int cti_endApp(cti_app_id_t app, double grace)
{
    CALL_ON(call, CALL_END_APP, app);
    put_double(&call.request, grace);
    return call_for_status(&call);
}

static int deregister(cti_app_id_t app, bool runs_on)
{
    CALL_ON(call, CALL_DEREGISTER, app);
    put_u32(&call.request, runs_on);
    return call_for_status(&call);
}

void cti_deregisterApp(cti_app_id_t app)
{
    deregister(app, false);
}

int cti_releaseApp(cti_app_id_t app)
{
    return deregister(app, true);
}
