/* The agent's side of calls.h: one handler for each call, run as a task. */
#ifndef CTI_AGENT_CALL_H
#define CTI_AGENT_CALL_H

#include "frontend/agent/context.h"
#include "frontend/agent/handles.h"

struct call {
    struct reader arguments;
    struct context context;
    int fds[3]; /* closed afterwards, unless the handler takes them */
    struct writer results;

    bool cancelled;
    struct use job_use, session_use;
};

/* These read an id, and keep what it names alive until the call has returned. */
struct job *call_job(struct call *call);
struct session *call_session(struct call *call);
struct tool *call_tool(struct call *call);

/* calls_starting.c */
int call_wlm(struct call *call);
int call_hostname(struct call *call);
int call_launch(struct call *call);
int call_attach(struct call *call);
int call_job_of_launcher(struct call *call);
int call_submit(struct call *call);
int call_list_jobs(struct call *call);

/* calls_jobs.c */
int call_is_valid(struct call *call);
int call_describe_app(struct call *call);
int call_placement(struct call *call);
int call_binaries(struct call *call);
int call_processes(struct call *call);
int call_time_left(struct call *call);
int call_release_barrier(struct call *call);
int call_signal(struct call *call);
int call_wait_app(struct call *call);
int call_watch_app(struct call *call);
int call_end_app(struct call *call);
int call_deregister(struct call *call);

/* calls_sessions.c */
int call_contains_symbols(struct call *call);
int call_create_session(struct call *call);
int call_describe_session(struct call *call);
int call_destroy_session(struct call *call);
int call_create_manifest(struct call *call);
int call_add(struct call *call);
int call_send(struct call *call);
int call_start_tool(struct call *call);
int call_ask(struct call *call);
int call_read_notices(struct call *call);
int call_watch_tool(struct call *call);
int call_wait_tool(struct call *call);

#endif
