/* The name that tools written for HPE's Common Tools Interface include. */
#include "cti.h"
