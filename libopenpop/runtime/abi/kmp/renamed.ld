/* Routines that clang's omp.h has under other names. The linker makes these, so a call costs nothing more. */
ompc_capture_affinity = omp_capture_affinity;
ompc_display_affinity = omp_display_affinity;
ompc_get_affinity_format = omp_get_affinity_format;
ompc_set_affinity_format = omp_set_affinity_format;

/* The hint is not used. */
omp_init_lock_with_hint = omp_init_lock;
omp_init_nest_lock_with_hint = omp_init_nest_lock;
omp_init_lock_with_hint_ = omp_init_lock;
omp_init_nest_lock_with_hint_ = omp_init_nest_lock;

/* Names that Intel's omp.h uses. */
ompc_get_ancestor_thread_num = omp_get_ancestor_thread_num;
ompc_get_team_size = omp_get_team_size;
ompc_set_dynamic = omp_set_dynamic;
ompc_set_max_active_levels = omp_set_max_active_levels;
ompc_set_nested = omp_set_nested;
ompc_set_num_threads = omp_set_num_threads;
ompc_set_schedule = omp_set_schedule;
kmpc_aligned_malloc = kmp_aligned_malloc;
kmpc_calloc = kmp_calloc;
kmpc_free = kmp_free;
kmpc_get_affinity_mask_proc = kmp_get_affinity_mask_proc;
kmpc_malloc = kmp_malloc;
kmpc_realloc = kmp_realloc;
kmpc_set_affinity_mask_proc = kmp_set_affinity_mask_proc;
kmpc_set_blocktime = kmp_set_blocktime;
kmpc_set_defaults = kmp_set_defaults;
kmpc_set_disp_num_buffers = kmp_set_disp_num_buffers;
kmpc_set_library = kmp_set_library;
kmpc_set_stacksize = kmp_set_stacksize;
kmpc_set_stacksize_s = kmp_set_stacksize_s;
kmpc_unset_affinity_mask_proc = kmp_unset_affinity_mask_proc;
__kmpc_omp_task_parts = __kmpc_omp_task;

/* Fortran forms that take the same arguments. */
kmp_create_affinity_mask_ = kmp_create_affinity_mask;
kmp_destroy_affinity_mask_ = kmp_destroy_affinity_mask;
kmp_get_affinity_ = kmp_get_affinity;
kmp_get_affinity_max_proc_ = kmp_get_affinity_max_proc;
kmp_get_blocktime_ = kmp_get_blocktime;
kmp_get_cancellation_status_ = kmp_get_cancellation_status;
kmp_get_library_ = kmp_get_library;
kmp_get_num_known_threads_ = kmp_get_num_known_threads;
kmp_get_stacksize_ = kmp_get_stacksize;
kmp_get_stacksize_s_ = kmp_get_stacksize_s;
kmp_set_affinity_ = kmp_set_affinity;
kmp_set_library_serial_ = kmp_set_library_serial;
kmp_set_library_throughput_ = kmp_set_library_throughput;
kmp_set_library_turnaround_ = kmp_set_library_turnaround;
kmp_set_warnings_off_ = kmp_set_warnings_off;
kmp_set_warnings_on_ = kmp_set_warnings_on;
omp_control_tool_ = omp_control_tool;
omp_get_interop_int_ = omp_get_interop_int;
omp_get_interop_ptr_ = omp_get_interop_ptr;
omp_get_num_interop_properties_ = omp_get_num_interop_properties;
