/* What the stand-in's libraries export. */
#ifndef PALS_LIBRARIES_H
#define PALS_LIBRARIES_H

#define EXPORTED __attribute__((visibility("default")))

enum pals_result {
    PALS_OK,
    PALS_UNSUPPORTED,
    PALS_FAILED
};

struct pals_state;

/* libpals.so */
EXPORTED enum pals_result pals_init2(struct pals_state **state);
EXPORTED enum pals_result pals_fini(struct pals_state *state);
EXPORTED enum pals_result pals_start_barrier(struct pals_state *state);

/* libfakepmi.so. Waits for all ranks, and gives 0, or -1 outside a job. */
EXPORTED int fakepmi_init(void);

#endif
