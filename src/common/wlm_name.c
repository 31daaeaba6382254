#include "common/wlm_name.h"

const char *wlm_name(cti_wlm_type_t wlm)
{
    switch (wlm) {
    case CTI_WLM_NONE:
        return "none";
    case CTI_WLM_MOCK:
        return "mock";
    case CTI_WLM_SLURM:
        return CTI_WLM_TYPE_SLURM_STR;
    case CTI_WLM_SSH:
        return CTI_WLM_TYPE_SSH_STR;
    case CTI_WLM_ALPS:
        return CTI_WLM_TYPE_ALPS_STR;
    case CTI_WLM_PALS:
        return CTI_WLM_TYPE_PALS_STR;
    case CTI_WLM_FLUX:
        return CTI_WLM_TYPE_FLUX_STR;
    case CTI_WLM_LOCALHOST:
        return CTI_WLM_TYPE_LOCALHOST_STR;
    }
    return "unknown";
}
