/* The values of all settings, as plain data. settings.h gives those of this process. */
#ifndef OPENPOP_SETTINGS_VALUES_H
#define OPENPOP_SETTINGS_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/settings/cpus.h"

#define SETTINGS_MAX_SPEEDS 1024
#define SETTINGS_SPIN_DEFAULT (-1)
#define SETTINGS_SPIN_FOREVER INT64_MAX
#define SETTINGS_MAX_ACTIVE_LEVELS 255
#define SETTINGS_NO_THREAD_LIMIT INT32_MAX

/* omp_sched_t's values, and ours. */
enum settings_schedule_kind {
    SETTINGS_STATIC = 1,
    SETTINGS_DYNAMIC = 2,
    SETTINGS_GUIDED = 3,
    SETTINGS_AUTO = 4,
    SETTINGS_HETPROBE = 5,
};

/* omp_proc_bind_t's values. */
enum settings_bind {
    SETTINGS_BIND_FALSE,
    SETTINGS_BIND_TRUE,
    SETTINGS_BIND_PRIMARY,
    SETTINGS_BIND_CLOSE,
    SETTINGS_BIND_SPREAD,
    SETTINGS_BIND_IN_TURN, /* libomp's for KMP_AFFINITY: each thread takes the next place, round and round */
};

/* In place of true: OMP_SCHEDULE says static without a modifier, which only libgomp reports as monotonic. */
#define SETTINGS_MONOTONIC_BY_KIND 2

struct settings_schedule {
    int32_t chunk; /* 0: none given, which only static and hetprobe allow */
    uint16_t kind; /* enum settings_schedule_kind */
    uint8_t monotonic;
    bool implied; /* neither OMP_SCHEDULE nor the program chose it */
};

/* What OMP_PLACES and OPENPOP_DOMAINS divide a machine into. */
enum settings_unit {
    SETTINGS_UNIT_UNSET,
    SETTINGS_UNIT_LIST,
    SETTINGS_UNIT_THREADS,
    SETTINGS_UNIT_CORES,
    SETTINGS_UNIT_CACHES,
    SETTINGS_UNIT_NUMA,
    SETTINGS_UNIT_SOCKETS,
    SETTINGS_UNIT_DOMAINS, /* places only */
    SETTINGS_UNIT_KINDS,   /* domains only */
    SETTINGS_UNIT_AUTO,    /* domains only */
};

struct settings_division {
    enum settings_unit unit;
    unsigned limit;                /* the n of cores(n); 0 for all */
    struct settings_cpu_list list; /* of SETTINGS_UNIT_LIST */
};

/* One value for each level of nesting, the outermost first. */
struct settings_levels {
    unsigned count;
    uint32_t values[SETTINGS_MAX_ACTIVE_LEVELS];
};

struct settings_speeds {
    unsigned count; /* 0 if unset */
    double *values; /* positive */
};

enum settings_wait_policy {
    SETTINGS_WAIT_DEFAULT,
    SETTINGS_WAIT_ACTIVE,
    SETTINGS_WAIT_PASSIVE,
};

enum settings_offload {
    SETTINGS_OFFLOAD_DEFAULT,
    SETTINGS_OFFLOAD_MANDATORY,
    SETTINGS_OFFLOAD_DISABLED,
};

enum settings_display {
    SETTINGS_DISPLAY_NOTHING,
    SETTINGS_DISPLAY_STANDARD,
    SETTINGS_DISPLAY_VERBOSE,
};

enum settings_placement {
    SETTINGS_PLACEMENT_AUTO,
    SETTINGS_PLACEMENT_SPREAD,
    SETTINGS_PLACEMENT_ORIGIN,
};

enum settings_transport {
    SETTINGS_TRANSPORT_AUTO,
    SETTINGS_TRANSPORT_TCP,
    SETTINGS_TRANSPORT_RDMA,
};

/* kmp_get_library's numbers. */
enum settings_library {
    SETTINGS_SERIAL = 1,
    SETTINGS_TURNAROUND,
    SETTINGS_THROUGHPUT,
};

enum settings_affinity_type {
    SETTINGS_AFFINITY_UNSET,
    SETTINGS_AFFINITY_NONE,
    SETTINGS_AFFINITY_DISABLED,
    SETTINGS_AFFINITY_COMPACT,
    SETTINGS_AFFINITY_SCATTER,
    SETTINGS_AFFINITY_BALANCED,
    SETTINGS_AFFINITY_EXPLICIT,
};

/* KMP_AFFINITY */
struct settings_affinity {
    enum settings_affinity_type type;
    enum settings_unit granularity;
    unsigned permute;
    unsigned offset;
    bool verbose;
    bool resets;                   /* the primary thread is unbound between regions */
    bool leaves_mask;              /* norespect */
    struct settings_cpu_list list; /* proclist */
    char *text;
};

/* KMP_HW_SUBSET */
struct settings_subset {
    struct settings_subset_level {
        bool named;
        unsigned count; /* 0 for all */
        unsigned offset;
    } levels[SETTINGS_UNIT_SOCKETS + 1];
    char *text; /* NULL if unset */
};

#define SETTINGS_MAX_TRAITS 8

/* omp_alloctrait_key_t's values. */
enum settings_trait_key {
    SETTINGS_SYNC_HINT = 1,
    SETTINGS_ALIGNMENT,
    SETTINGS_ACCESS,
    SETTINGS_POOL_SIZE,
    SETTINGS_FALLBACK,
    SETTINGS_FALLBACK_DATA,
    SETTINGS_PINNED,
    SETTINGS_PARTITION
};

/* omp_alloctrait_t. */
struct settings_trait {
    int key;
    uintptr_t value;
};

/* OMP_ALLOCATOR, in omp.h's numbers. */
struct settings_allocator {
    uintptr_t handle; /* a predefined allocator, or 0: make one from the memory space and the traits */
    uintptr_t memory_space;
    unsigned trait_count;
    struct settings_trait traits[SETTINGS_MAX_TRAITS];
    char *text;
};

struct settings {
    bool like_libomp; /* LLVM's runtime would have run the program, so its variables and defaults apply */

    /* Read these through settings/icv.h. */
    struct settings_levels num_threads;
    struct settings_levels proc_bind;  /* `true` if only places were given */
    struct settings_schedule schedule; /* kind 0 if unset */
    bool bind_given;                   /* OMP_PROC_BIND itself was set */
    bool dynamic;
    bool nested;
    int max_active_levels;
    int thread_limit;
    int default_device;
    struct settings_allocator allocator;

    struct settings_division places;       /* OMP_PLACES, GOMP_CPU_AFFINITY, or implied; unset if unbound */
    struct settings_division cpu_affinity; /* GOMP_CPU_AFFINITY as given */
    size_t stack_size;                     /* from any of its three variables; bytes; 0 if unset */
    size_t gomp_stack_size;
    size_t kmp_stack_size;
    enum settings_wait_policy wait_policy;
    int64_t spin_count; /* GOMP_SPINCOUNT, or SETTINGS_SPIN_DEFAULT */
    bool cancellation;
    int max_task_priority;
    int num_teams;          /* initial value: see settings_num_teams; 0 if unset */
    int teams_thread_limit; /* initial value; 0 if unset */
    enum settings_offload target_offload;
    enum settings_display display_env;
    bool display_affinity;
    char *affinity_format; /* initial value */
    bool debug;

    /* Only with like_libomp. */
    struct settings_affinity affinity;
    struct settings_subset subset;
    int blocktime_ms; /* INT_MAX for ever */
    enum settings_library library;
    int device_thread_limit; /* 0 if unset */
    int league_thread_limit; /* 0 if unset */
    bool deterministic_reduction;
    bool inherit_fp_control;
    bool duplicate_library;
    bool display_settings;
    bool warnings;
    bool quiet; /* KMP_WARNINGS is false */

    struct settings_division domains;
    bool hierarchy;
    struct settings_speeds speeds;
    enum settings_placement placement;
    bool migration;
    bool balance;
    char *trace_file;       /* NULL if unset */
    char *stats_file;       /* NULL if unset */
    int nodes;              /* 0 if unset */
    char *calibration_file; /* NULL if unset */
    char *remember_file;    /* NULL if unset */
    char *hosts;            /* NULL if unset */
    char *host_file;        /* NULL if unset */
    char *ssh;
    char *interface;     /* NULL if unset */
    char *shared_folder; /* NULL if unset */
    char *supervisor;    /* NULL if unset */
    char *model_file;
    int join_timeout_s;
    int link_timeout_s;
    enum settings_transport transport;
    int page_hold_us;
    int read_ahead_pages;
    int shards; /* 0 to follow the nodes' CPUs */
    bool prefetch;
    bool use_mprotect;

    double probe_share_percent;
    int probe_count;
    double fault_period_us; /* negative if unset: derive it from the measured cost of a fault */
    double miss_threshold;  /* for each thousand instructions */
    char *events;           /* two names and a comma; NULL if unset */
    struct settings_schedule fallback_schedule; /* never hetprobe; kind 0 if unset */

    /* hwloc reads these itself; they are here for warnings. NULL if unset. */
    char *hwloc_xml_file;
    char *hwloc_synthetic;
};

static inline int settings_most_active_levels(const struct settings *settings)
{
    return settings->like_libomp ? INT32_MAX : SETTINGS_MAX_ACTIVE_LEVELS;
}

#endif
