/* Runs many jobs from one process, and fails if it or its agent grows.
 *
 *   soak ROUNDS LAUNCHER_ARGUMENTS...
 *
 * Growth counts from the first tenth of the rounds on. */
#include <string.h>
#include <unistd.h>

#include "common/proc.h"
#include "common/strv.h"
#include "round.h"

enum {
    REPORTS = 10,
#ifdef __SANITIZE_ADDRESS__
    SLACK_KIB = 1 << 20 /* it keeps what is freed, and finds leaks by itself */
#else
    SLACK_KIB = 256
#endif
};

struct usage {
    long kib, descriptors;
};

static pid_t find_agent(void)
{
    AUTO_PIDS struct pid_list all = proc_owned();

    for (size_t i = 0; i < all.count; i++) {
        AUTO_STRV char **words = proc_arguments(all.pids[i]);
        if (strv_count(words) == 2 && strstr(words[0], "/cti-agent") &&
            strtol(words[1], NULL, 10) == getpid())
            return all.pids[i];
    }
    return 0;
}

static struct usage usage_of(pid_t pid)
{
    static const char LABEL[] = "\nAnonymous:";
    AUTO_FREE char *memory = proc_read(pid, "smaps_rollup", NULL);
    AUTO_PIDS struct pid_list descriptors = proc_descriptors(pid);

    MUST(memory && strstr(memory, LABEL));
    return (struct usage){strtol(strstr(memory, LABEL) + strlen(LABEL), NULL, 10),
                          (long)descriptors.count};
}

/* The agent may not yet have closed the last call's socket. */
static bool has_grown(struct usage first, struct usage last)
{
    return last.kib > first.kib + SLACK_KIB || last.descriptors > first.descriptors + 1;
}

int main(int argc, char **argv)
{
    long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    struct usage tool[REPORTS], agent[REPORTS];

    MUST(rounds >= REPORTS);
    printf("rounds   tool: KiB descriptors   agent: KiB descriptors\n");
    for (long report = 0, done = 0; report < REPORTS; report++) {
        for (; done < rounds * (report + 1) / REPORTS; done++)
            run_round((const char *const *)argv + 2);
        tool[report] = usage_of(getpid());
        agent[report] = usage_of(find_agent());
        printf("%6ld %11ld %11ld %12ld %11ld\n", done, tool[report].kib, tool[report].descriptors,
               agent[report].kib, agent[report].descriptors);
        fflush(stdout);
    }
    return has_grown(tool[0], tool[REPORTS - 1]) || has_grown(agent[0], agent[REPORTS - 1]);
}
