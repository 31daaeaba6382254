#include "suite.h"

char *ask_launcher(const char *format, ...)
{
    char *commands = TEXT_OF_ARGUMENTS(format);
    return shell("cd \"$SUITE_LAUNCHERS\"; . ../defaults.sh; . \"./$SUITE_LAUNCHER.sh\"; %s",
                 commands);
}

void need(const char *ability)
{
    if (strstr(ask_launcher("echo \" $lacks \""), text(" %s ", ability)))
        skip_because(text("the launcher lacks %s", ability));
}

void need_nodes(int nodes)
{
    if (to_int(GOT(getenv("SUITE_NODES"))) < nodes)
        skip_because(text("needs %d nodes", nodes));
}

cti_app_id_t attach_by_launcher(pid_t launcher)
{
    union {
        void *any;
        cti_slurm_ops_t *slurm;
        cti_pals_ops_t *pals;
        cti_flux_ops_t *flux;
        cti_ssh_ops_t *ssh;
        cti_localhost_ops_t *local;
    } ops = {NULL};
    cti_wlm_type_t wlm = cti_open_ops(&ops.any);
    GOT(ops.any);

    cti_srunProc_t *step;
    char *id;
    switch (wlm) {
    case CTI_WLM_SLURM:
        step = keep(ops.slurm->getJobInfo(launcher));
        return step ? ops.slurm->registerJobStep(step->jobid, step->stepid) : 0;
    case CTI_WLM_PALS:
        id = keep(ops.pals->getApid(launcher));
        return id ? ops.pals->registerApid(id) : 0;
    case CTI_WLM_FLUX:
        id = keep(ops.flux->getJobid(launcher));
        return id ? ops.flux->registerJob(id) : 0;
    case CTI_WLM_SSH:
        return ops.ssh->registerLauncherPid(launcher);
    case CTI_WLM_LOCALHOST:
        return ops.local->registerJob(text("%d.rank", launcher));
    default:
        FAIL("no way to attach under %s", cti_wlm_type_toString(wlm));
    }
}
