/* From the name of a symbol to the name in the source. */
#ifndef CTI_CLI_DEMANGLE_H
#define CTI_CLI_DEMANGLE_H

/* "_ZN4mesh4stepEi" gives "mesh::step", as does Fortran's "__mesh_MOD_step". The marks of versions,
 * of the compiler's copies and of MPI's profiling interface are dropped. */
char *source_name(const char *symbol);

#endif
