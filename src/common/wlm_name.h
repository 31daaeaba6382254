#ifndef CTI_WLM_NAME_H
#define CTI_WLM_NAME_H

#include "cti.h"

const char *wlm_name(cti_wlm_type_t wlm);

#endif
