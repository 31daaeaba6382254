/* The Flux back end. It uses only those of Flux's commands that are written in C, which answer in
 * milliseconds, and `flux run`.
 *
 * A job's id is Flux's own, with the ASCII prefix. One in a nested instance is OUTER/INNER, and one
 * in any other instance than the tool's is ID@URI. */
#ifndef CTI_FLUX_H
#define CTI_FLUX_H

#include "frontend/wlm/flux/output.h"
#include "frontend/wlm/wlm.h"

#define FLUX_URI_VARIABLE "FLUX_URI"
#define AUTO_INSTANCE AUTO(flux_instance_clear)

/* What it takes to talk to an instance. */
struct flux_instance {
    char *program;
    char **env;
};

struct flux_job {
    struct flux_instance instance;
    char *id; /* within that instance */
    bool is_guest;
    bool may_be_submitted; /* our launcher has come as far as `flux run` */
};

/* instance.c */

/* The path of `flux`, by FLUX_INSTALL_DIR, LIBFLUX_PATH or else PATH. */
char *flux_program(const struct context *context);

/* The tool's own instance, until flux_instance_enter names another. */
int flux_instance_open(struct flux_instance *instance, const struct context *context);
void flux_instance_enter(struct flux_instance *instance, const char *uri,
                         const struct context *context);
void flux_instance_clear(struct flux_instance *instance);

/* These run `flux WORDS...`. flux_ask returns its output, and flux_attribute one line. */
struct command *flux_start(const struct flux_instance *instance, char *const *words);
char *flux_ask(const struct flux_instance *instance, char *const *words);
char *flux_attribute(const struct flux_instance *instance, const char *name);

int flux_look_up(const struct flux_instance *instance, const char *id, struct flux_record *record);

/* Adds the user's running jobs, with PREFIX before each id. */
int flux_list(const struct flux_instance *instance, const char *prefix, struct job_list *list);

/* What follows the id of a job that a process with the environment ENV knows: "" or @URI. */
char *flux_id_suffix(char *const *env, const struct context *context);

/* nodes.c */
struct flux_job *flux_job_of(struct job *job);

/* Sets is_guest. */
int flux_learn_role(struct job *job);

/* The owner's daemons can start once the job has resources, and a guest's once its shells run.
 * SOME_ENDED says that some of those may have gone. */
int flux_start_daemons(struct job *job, const struct flux_record *record, bool some_ended);

/* Places every rank, or none. Only for a job whose ranks have all started, and of which none has
 * ended: else Flux takes seconds to fail, and complains in the job's output. */
int flux_place_ranks(struct job *job);

/* startup_set_up, with what a guest needs to know if it fails. */
int flux_set_up(struct job *job);

/* launch.c */
int flux_launch(struct job *job, struct launch *launch);

/* cancel.c */

/* Starts a command that cancels the job at the end of its input, which also comes if the agent is
 * killed. A job whose id is unknown is found by its mark, the name of its directory. */
struct command *flux_start_canceller(struct job *job);
void flux_cancel(struct job *job);
void flux_cancel_unnamed(struct job *job);

/* attach.c */
int flux_attach(struct job *job, const char *id, double deadline);

#endif
