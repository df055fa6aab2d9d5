/* Routines that clang's omp.h has under other names. The linker makes these, so a call costs nothing more. */
ompc_capture_affinity = omp_capture_affinity;
ompc_display_affinity = omp_display_affinity;
ompc_get_affinity_format = omp_get_affinity_format;
ompc_set_affinity_format = omp_set_affinity_format;

/* The hint is not used. */
omp_init_lock_with_hint = omp_init_lock;
omp_init_nest_lock_with_hint = omp_init_nest_lock;
