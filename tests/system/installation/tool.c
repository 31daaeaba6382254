/* Both C and C++. Tools that are already compiled depend on these values and this layout. */
#undef NDEBUG
#include <assert.h>
#include <common_tools_be.h>
#include <common_tools_fe.h>
#include <common_tools_shared.h>
#include <common_tools_version.h>
#include <string.h>

#define SLOT(table, member, index) \
    static_assert(offsetof(table, member) == (index) * sizeof(void *), #member)

static_assert(sizeof(cti_app_id_t) == 8 && sizeof(cti_manifest_id_t) == 8, "ids");
static_assert(CTI_WLM_MOCK == 1 && CTI_WLM_SLURM == 2 && CTI_WLM_SSH == 3, "managers");
static_assert(CTI_WLM_PALS == 5 && CTI_WLM_FLUX == 6 && CTI_WLM_LOCALHOST == 7, "managers");
static_assert(CTI_LOG_DIR == 1 && CTI_DEBUG == 2 && CTI_EXTRA_SLEEP == 4, "attributes");
static_assert(CTI_SYMBOLS_NO == 1 && CTI_SYMBOLS_ERROR == 2 && CTI_SYMBOLS_ANY == 1, "symbols");
static_assert(CTI_FE_CURRENT == 6 && CTI_FE_AGE == 4 && CTI_PACKAGE_MAJOR == 2, "versions");
static_assert(offsetof(cti_rankPidPair_t, rank) == 4, "rank");
static_assert(offsetof(cti_srunProc_t, stepid) == 4, "stepid");
SLOT(cti_host_t, numPes, 1);
SLOT(cti_hostsList_t, hosts, 1);
SLOT(cti_binaryList_t, rankMap, 1);
SLOT(cti_pidList_t, pids, 1);
SLOT(cti_slurm_ops_t, registerJobStep, 1);
SLOT(cti_slurm_ops_t, getSrunInfo, 2);
SLOT(cti_slurm_ops_t, submitBatchScript, 3);
SLOT(cti_slurm_ops_t, registerJobStepWait, 4);
SLOT(cti_pals_ops_t, registerApid, 1);
SLOT(cti_pals_ops_t, submitJobScript, 2);
SLOT(cti_pals_ops_t, launchAppBarrierNonMpi, 3);
SLOT(cti_flux_ops_t, getJobid, 1);
SLOT(cti_ssh_ops_t, registerLauncherPid, 2);
SLOT(cti_alps_ops_t, getAlpsOverlapOrdinal, 3);

int main(void)
{
    assert(strcmp(cti_version(), cti_be_version()) == 0);
    assert(cti_current_wlm() == CTI_WLM_LOCALHOST);

    /* Outside a tool daemon, the back end has nothing to tell. */
    assert(cti_be_current_wlm() == CTI_WLM_NONE);
    assert(!cti_be_findAppPids() && !cti_be_getAppId() && !cti_be_getRootDir());
    assert(cti_be_getNodeFirstPE() == -1 && cti_be_getNodePEs() == -1);
    assert(cti_be_getChannelDescriptor() == -1 && !cti_be_readQuestion());
    cti_be_destroyPidList(NULL);
    return 0;
}
