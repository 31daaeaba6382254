/* A library for subject.c to load, which faults in an inlined function. */
void plugin_entry(void) __attribute__((visibility("default")));

static int *volatile table;

static inline __attribute__((always_inline)) void store(int index)
{
    table[index] = index; /* store */
}

void plugin_entry(void)
{
    store(2); /* plugin_entry */
}

/* A Java virtual machine calls this on loading the library. */
int JNI_OnLoad(void) __attribute__((visibility("default")));

int JNI_OnLoad(void)
{
    plugin_entry();
    return 0;
}
