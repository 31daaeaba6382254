/* Debug logs. Until one is opened, logging does nothing. */
#ifndef CTI_LOG_H
#define CTI_LOG_H

#include "common/error.h"

/* A new file DIRECTORY/cti-ROLE.HOST.PID.log, or -1. The directory is made if need be. */
int log_create(const char *directory, const char *role);

/* Starts this process's log, unless it has one. */
void log_open(const char *directory, const char *role);

void log_debug(const char *format, ...) PRINTF_LIKE(1);

#endif
