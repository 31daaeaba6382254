/* What the command and the probe, its program on each node, say over the tool channel. Questions,
 * replies and notices are JSON objects. Nothing that differs between ranks by chance, such as a
 * pid, is in an event, so that equal ones fold on the way. */
#ifndef CTI_CLI_PROTOCOL_H
#define CTI_CLI_PROTOCOL_H

#define PROBE_PROGRAM "cti-probe"

/* A question has "ask", and the members listed. */
#define ASK_STACKS "stacks" /* threads, full, final, motion. Replies: state, stack, missing */
#define ASK_NAMES "names"   /* frames, each with "lines". Reply: {names}, by module_describe */
#define ASK_USAGE "usage"   /* Replies, by rank: {state, cpu_seconds, memory_bytes, command} */
#define ASK_EXEC "exec"     /* directories, seconds. Reply by wire.h: status, fault, out, err */
#define ASK_WATCH "watch"   /* threads, full, hold, cores. Replies: missing. Notices follow. */
#define ASK_RESUME "resume" /* lets the ranks go that are held after a notice */
#define ASK_LEAVE "leave"   /* ends the watch */
#define ASK_MOTION "motion" /* since it was last asked. Replies: {moving} or {waiting} */
#define ASK_CORE "core"     /* prefix, programs by rank. Replies: {path} or {reason} */
#define ASK_DEBUGGABLE "debuggable" /* Replies, for ranks that live on: {} or {reason} */

/* An event has "event", and the members listed.
 *
 * A stack has frames, innermost first, and any of: thread and program, which name other threads
 * than the main one and other processes than the rank's first; wrapper, for a shell; uses_mpi, for
 * a watched process that has MPI and is not known to have finalized it; and aborting, perhaps with
 * a code. A frame is {module, build_id, offset}; the outermost in MPI has "mpi", or "cut" if those
 * inside it were left out; and {gap, left_out} stands for the middle of a very deep stack, or with
 * a "note", for Python frames that are missing. A Python frame comes with its names, as {function,
 * file, line, language}. If motion was asked for, a stack may have "moving". */
#define EVENT_STACK "stack"
#define EVENT_STATE "state"     /* state */
#define EVENT_MISSING "missing" /* reason */

/* Notices. Each may have stacks, of which the first is the thread that it is about; child, if it is
 * about a descendant of the rank; prompted, if the process had been told to end; and held, if the
 * rank waits for ASK_RESUME. An exit with code 0 has stacks only if it left MPI unfinalized. */
#define EVENT_CRASH "crash"         /* signal, address, stuck (its handler has not finished) */
#define EVENT_EXIT "exit"           /* code, unless the rank was not being traced */
#define EVENT_KILLED "killed"       /* signal; oom, perhaps with memory_bytes */
#define EVENT_SIGNALLED "signalled" /* signal, which the process has a handler for */

#endif
