/* Attaching, and each manager's table. To the agent every job's id is text, so the entries are
 * different spellings of three calls. */
#include <stdio.h>
#include <string.h>

#include "frontend/client.h"

enum {
    ID_SIZE = 320
};

/* SECONDS is how long the job may take to appear. */
static cti_app_id_t attach(cti_wlm_type_t wlm, const char *job, double seconds)
{
    CALL(call, CALL_ATTACH);
    put_u32(&call.request, wlm);
    put_text(&call.request, job);
    put_double(&call.request, seconds);
    call.cancellable = true;
    return (wlm == CTI_WLM_NONE && !job) || is_given(job, "job") ? call_for_id(&call) : 0;
}

static double limit_of(uint32_t seconds)
{
    return seconds ? seconds : CTI_NO_LIMIT;
}

static char *job_of_launcher(cti_wlm_type_t wlm, pid_t launcher)
{
    CALL(call, CALL_JOB_OF_LAUNCHER);
    put_u32(&call.request, wlm);
    put_u32(&call.request, (uint32_t)launcher);
    return call_for_text(&call);
}

static char *submit(cti_wlm_type_t wlm, const char *script, const char *const arguments[],
                    const char *const env[])
{
    CALL(call, CALL_SUBMIT);
    put_u32(&call.request, wlm);
    put_text(&call.request, script);
    put_strv(&call.request, (char *const *)arguments);
    put_strv(&call.request, (char *const *)env);
    call.cancellable = true;
    return is_given(script, "script") ? call_for_text(&call) : NULL;
}

cti_app_id_t cti_attachApp(const char *job)
{
    return attach(CTI_WLM_NONE, job, 0);
}

/* Takes ID, which is JOB.STEP or NULL. */
static cti_srunProc_t *slurm_step(char *id)
{
    char *dot = id ? strchr(id, '.') : NULL;
    cti_srunProc_t *step = dot ? allocated(malloc(sizeof *step)) : NULL;

    if (step)
        *step = (cti_srunProc_t){strtoul(id, NULL, 10), strtoul(dot + 1, NULL, 10)};
    else if (id && !dot)
        error_set("job %s is not a Slurm step", id);
    free(id);
    return step;
}

static cti_srunProc_t *slurm_job_info(pid_t srun)
{
    return slurm_step(job_of_launcher(CTI_WLM_SLURM, srun));
}

static cti_app_id_t slurm_attach(uint32_t job, uint32_t step, double seconds)
{
    char id[ID_SIZE];
    sprintf(id, "%u.%u", job, step);
    return attach(CTI_WLM_SLURM, id, seconds);
}

static cti_app_id_t slurm_register(uint32_t job, uint32_t step)
{
    return slurm_attach(job, step, 0);
}

static cti_app_id_t slurm_register_wait(uint32_t job, uint32_t step, uint32_t seconds)
{
    return slurm_attach(job, step, limit_of(seconds));
}

static cti_srunProc_t *slurm_srun_info(cti_app_id_t app)
{
    return slurm_step(cti_getAppId(app));
}

static cti_srunProc_t *slurm_submit(const char *script, const char *const arguments[],
                                    const char *const env[])
{
    return slurm_step(submit(CTI_WLM_SLURM, script, arguments, env));
}

static char *pals_apid(pid_t launcher)
{
    return job_of_launcher(CTI_WLM_PALS, launcher);
}

static cti_app_id_t pals_register(const char *id)
{
    return attach(CTI_WLM_PALS, id, 0);
}

static cti_app_id_t pals_register_wait(const char *id, uint32_t seconds)
{
    return attach(CTI_WLM_PALS, id, limit_of(seconds));
}

static char *pals_submit(const char *script, const char *const arguments[], const char *const env[])
{
    return submit(CTI_WLM_PALS, script, arguments, env);
}

static char *flux_job_id(pid_t launcher)
{
    return job_of_launcher(CTI_WLM_FLUX, launcher);
}

static cti_app_id_t flux_register(const char *id)
{
    return attach(CTI_WLM_FLUX, id, 0);
}

static cti_app_id_t flux_register_wait(const char *id, uint32_t seconds)
{
    return attach(CTI_WLM_FLUX, id, limit_of(seconds));
}

static cti_app_id_t ssh_register(pid_t launcher)
{
    char id[ID_SIZE];
    sprintf(id, "pid:%d", launcher);
    return attach(CTI_WLM_SSH, id, 0);
}

static cti_app_id_t ssh_register_remote(const char *host, pid_t launcher)
{
    char id[ID_SIZE];

    if (!is_given(host, "host"))
        return 0;
    snprintf(id, sizeof id, "pid:%.255s:%d", host, launcher);
    return attach(CTI_WLM_SSH, id, 0);
}

static cti_app_id_t local_register(const char *id)
{
    return attach(CTI_WLM_LOCALHOST, id, 0);
}

cti_wlm_type_t cti_open_ops(void **ops)
{
    static cti_slurm_ops_t slurm = {.getJobInfo = slurm_job_info,
                                    .registerJobStep = slurm_register,
                                    .getSrunInfo = slurm_srun_info,
                                    .submitBatchScript = slurm_submit,
                                    .registerJobStepWait = slurm_register_wait};
    static cti_pals_ops_t pals = {.getApid = pals_apid,
                                  .registerApid = pals_register,
                                  .submitJobScript = pals_submit,
                                  .launchAppBarrierNonMpi = cti_launchAppBarrier,
                                  .registerApidWait = pals_register_wait};
    static cti_flux_ops_t flux = {.registerJob = flux_register,
                                  .getJobid = flux_job_id,
                                  .registerJobWait = flux_register_wait};
    static cti_ssh_ops_t ssh = {.registerJob = ssh_register,
                                .registerRemoteJob = ssh_register_remote,
                                .registerLauncherPid = ssh_register};
    static cti_localhost_ops_t local = {.registerJob = local_register};
    static void *const tables[] = {[CTI_WLM_SLURM] = &slurm,
                                   [CTI_WLM_SSH] = &ssh,
                                   [CTI_WLM_PALS] = &pals,
                                   [CTI_WLM_FLUX] = &flux,
                                   [CTI_WLM_LOCALHOST] = &local};

    if (!is_present(ops, "place for the table"))
        return CTI_WLM_NONE;
    cti_wlm_type_t wlm = cti_current_wlm();
    *ops = tables[wlm];
    return wlm;
}
