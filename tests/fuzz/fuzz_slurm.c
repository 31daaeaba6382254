/* What squeue and scontrol print, and srun's command line with a word on each line. */
#include "frontend/wlm/slurm/arguments.h"
#include "frontend/wlm/slurm/queue.h"
#include "fuzz.h"

void fuzz(struct input input)
{
    AUTO_QUEUE struct slurm_queue queue = {0};
    AUTO_STRV char **words = strv_split(input.text, "\n");

    slurm_parse_allocations(&queue, input.text);
    slurm_parse_steps(&queue, input.text);
    REQUIRE(queue.allocation_count <= strv_count(words) && queue.step_count <= strv_count(words));
    free(slurm_field(input.text, "StepId"));
    if (!words)
        return;
    srun_joins_allocation(words, words);
    AUTO_STRV char **arguments = srun_add_preload(words, words, "/gate.so", true);
    AUTO_FREE char *line = strv_join(arguments, " ");
    REQUIRE(strstr(line, "/gate.so"));
}
