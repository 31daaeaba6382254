/* A chain of libraries to stage: show needs outer, which needs inner, which comes in two builds. */
#include <stdio.h>

#pragma GCC visibility push(default)
int inner_value(void);
int outer_value(void);
#pragma GCC visibility pop

#if defined(INNER)
int inner_value(void)
{
    return INNER;
}
#elif defined(OUTER)
int outer_value(void)
{
    return inner_value();
}
#else
int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return outer_value();
    return printf("%d\n", outer_value()) < 0;
}
#endif
