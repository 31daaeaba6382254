/* Sending a manifest. Files are offered by content, and those that any node lacks go down the tree
 * as one archive while they are still being read, a few chunks at a time. */
#ifndef CTI_TRANSFER_H
#define CTI_TRANSFER_H

#include "frontend/agent/manifest.h"

/* Needs the session's turn. Unless LOCK_NAME is "", that file appears on each node at the end. */
int transfer_manifest(const struct manifest *manifest, const char *lock_name,
                      const struct context *context);

#endif
