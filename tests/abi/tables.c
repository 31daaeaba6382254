/* cti_open_ops gives these tables as void *, so no exported function leads abidiff to them. */
#include <cti.h>

cti_slurm_ops_t slurm_table;
cti_pals_ops_t pals_table;
cti_flux_ops_t flux_table;
cti_ssh_ops_t ssh_table;
cti_localhost_ops_t localhost_table;
cti_alps_ops_t alps_table;
