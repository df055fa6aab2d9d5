#include "runtime/settings/table.h"

#include "common/job/job.h"

#include <limits.h>

#define SETTING(variable, kind, field)                                                                       \
    .name = #variable, .type = &settings_type_##kind, .offset = offsetof(struct settings, field)
#define BOOLEAN(variable, field) SETTING(variable, boolean, field), .forms = "true or false"
#define FROM(least) .forms = "a whole number from " #least, .min = (least), .max = INT_MAX
#define STACK_SIZE(unit)                                                                                     \
    .forms = "a size from 16K to 1024G, such as 512K, 64M or 1GB; a bare number counts " unit,               \
    .min = 16 << 10, .max = INT64_C(1) << 40

#define LIBOMP_ONLY (SETTINGS_VERBOSE | SETTINGS_LIBOMP)

#define CPU_LIST "a list such as {0:8},{8:8} of up to 8192 sets of CPUs below 4096"

static const struct settings_word place_units[] = {{"threads", SETTINGS_UNIT_THREADS},
                                                   {"cores", SETTINGS_UNIT_CORES},
                                                   {"ll_caches", SETTINGS_UNIT_CACHES},
                                                   {"numa_domains", SETTINGS_UNIT_NUMA},
                                                   {"sockets", SETTINGS_UNIT_SOCKETS},
                                                   {"domains", SETTINGS_UNIT_DOMAINS},
                                                   {NULL, 0}};

static const struct settings_word domain_units[] = {
    {"auto", SETTINGS_UNIT_AUTO},       {"numa", SETTINGS_UNIT_NUMA},
    {"l3", SETTINGS_UNIT_CACHES},       {"socket", SETTINGS_UNIT_SOCKETS},
    {"sockets", SETTINGS_UNIT_SOCKETS}, {"kind", SETTINGS_UNIT_KINDS},
    {"kinds", SETTINGS_UNIT_KINDS},     {NULL, 0}};

/* The default is displayed as passive, as libgomp's is. Parsing stops at the first match. */
static const struct settings_word wait_policies[] = {{"active", SETTINGS_WAIT_ACTIVE},
                                                     {"passive", SETTINGS_WAIT_PASSIVE},
                                                     {"passive", SETTINGS_WAIT_DEFAULT},
                                                     {NULL, 0}};

static const struct settings_word offloads[] = {{"default", SETTINGS_OFFLOAD_DEFAULT},
                                                {"mandatory", SETTINGS_OFFLOAD_MANDATORY},
                                                {"disabled", SETTINGS_OFFLOAD_DISABLED},
                                                {NULL, 0}};

static const struct settings_word displays[] = {{"false", SETTINGS_DISPLAY_NOTHING},
                                                {"true", SETTINGS_DISPLAY_STANDARD},
                                                {"verbose", SETTINGS_DISPLAY_VERBOSE},
                                                {NULL, 0}};

static const struct settings_word placements[] = {{"auto", SETTINGS_PLACEMENT_AUTO},
                                                  {"spread", SETTINGS_PLACEMENT_SPREAD},
                                                  {"origin", SETTINGS_PLACEMENT_ORIGIN},
                                                  {NULL, 0}};

static const struct settings_word transports[] = {{"auto", SETTINGS_TRANSPORT_AUTO},
                                                  {"tcp", SETTINGS_TRANSPORT_TCP},
                                                  {"rdma", SETTINGS_TRANSPORT_RDMA},
                                                  {NULL, 0}};

static const struct settings_word libraries[] = {{"serial", SETTINGS_SERIAL},
                                                 {"turnaround", SETTINGS_TURNAROUND},
                                                 {"throughput", SETTINGS_THROUGHPUT},
                                                 {NULL, 0}};

/* Where two variables set one field, the first that is set wins. */
const struct settings_entry settings_table[] = {
    {BOOLEAN(OMP_DYNAMIC, dynamic), .initial = "false", .flags = SETTINGS_PER_DEVICE},
    {BOOLEAN(OMP_NESTED, nested), .otherwise = "unset"},
    {SETTING(OMP_NUM_THREADS, team_sizes, num_threads),
     .forms = "a whole number from 1, or a list of up to 255 such as 4,2", .otherwise = "one for each CPU",
     .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_SCHEDULE, schedule, schedule),
     .forms =
         "[monotonic: or nonmonotonic:]KIND[,CHUNK], where KIND is static, dynamic, guided, auto or hetprobe",
     .max = SETTINGS_HETPROBE, .otherwise = "dynamic, or hetprobe across nodes; static for clang's code",
     .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_PROC_BIND, bindings, proc_bind),
     .forms = "true, false, or a list of primary, master, close and spread",
     .otherwise = "true if places are given, else false", .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_PLACES, division, places),
     .forms = "threads, cores, ll_caches, numa_domains, sockets or domains, with an optional count as in "
              "cores(4), or " CPU_LIST,
     .words = place_units, .max = INT_MAX,
     .otherwise = "threads if OMP_PROC_BIND asks for binding, else none"},
    {SETTING(OMP_STACKSIZE, stack_size, stack_size), STACK_SIZE("KiB"), .otherwise = "the limit of ulimit -s",
     .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_WAIT_POLICY, choice, wait_policy), .forms = "active or passive", .words = wait_policies,
     .otherwise = "a short spin, then sleep", .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_THREAD_LIMIT, limit, thread_limit), FROM(1), .otherwise = "no limit",
     .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_MAX_ACTIVE_LEVELS, limit, max_active_levels),
     .forms = "a whole number from 0; for GCC's programs more than 255 counts as 255", .max = INT_MAX,
     .otherwise = "255 if OMP_NUM_THREADS or OMP_PROC_BIND is a list, else 1", .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_NUM_TEAMS, integer, num_teams), FROM(1), .otherwise = "the runtime's choice",
     .flags = SETTINGS_PER_DEVICE},
    {SETTING(OMP_TEAMS_THREAD_LIMIT, integer, teams_thread_limit), FROM(1), .otherwise = "no limit",
     .flags = SETTINGS_PER_DEVICE},
    {BOOLEAN(OMP_CANCELLATION, cancellation), .initial = "false", .flags = SETTINGS_SAME_FOR_ALL},
    {SETTING(OMP_DEFAULT_DEVICE, integer, default_device), FROM(0), .otherwise = "the host",
     .flags = SETTINGS_SAME_FOR_ALL},
    {SETTING(OMP_MAX_TASK_PRIORITY, integer, max_task_priority), FROM(0), .initial = "0",
     .flags = SETTINGS_SAME_FOR_ALL},
    {BOOLEAN(OMP_DISPLAY_AFFINITY, display_affinity), .initial = "false", .flags = SETTINGS_SAME_FOR_ALL},
    {SETTING(OMP_AFFINITY_FORMAT, format, affinity_format),
     .forms = "text with %% and the fields %t %T %L %n %N %a %H %P %i %A, also as in %4n, %.4n, %0.4n or "
              "%{thread_num}",
     .initial = "level %L thread %i affinity %A",
     .libomp_initial = "OMP: pid %P tid %i thread %n bound to OS proc set {%A}", .flags = SETTINGS_VERBATIM},
    {SETTING(OMP_ALLOCATOR, allocator, allocator),
     .forms = "a predefined allocator, or a memory space with optional traits as in "
              "omp_default_mem_space:alignment=64,pinned=true",
     .initial = "omp_default_mem_alloc"},
    {SETTING(OMP_TARGET_OFFLOAD, choice, target_offload), .forms = "default, mandatory or disabled",
     .words = offloads, .initial = "default", .flags = SETTINGS_SAME_FOR_ALL},
    {SETTING(OMP_DISPLAY_ENV, choice, display_env), .forms = "true, false or verbose", .words = displays,
     .initial = "false", .flags = SETTINGS_HIDDEN},
    {SETTING(GOMP_CPU_AFFINITY, cpu_affinity, cpu_affinity),
     .forms = "CPUs below 4096 and ranges of them, such as 0 3 8-15:2", .otherwise = "none",
     .flags = SETTINGS_VERBOSE},
    {SETTING(GOMP_STACKSIZE, stack_size, gomp_stack_size), STACK_SIZE("KiB"),
     .otherwise = "the limit of ulimit -s", .flags = SETTINGS_VERBOSE},
    {SETTING(GOMP_SPINCOUNT, spin_count, spin_count),
     .forms = "infinite, or a whole number with an optional k, M, G or T",
     .otherwise = "what OMP_WAIT_POLICY implies", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(GOMP_DEBUG, debug), .initial = "false", .flags = SETTINGS_HIDDEN},
    {SETTING(KMP_STACKSIZE, bytes, kmp_stack_size), STACK_SIZE("bytes"), .otherwise = "unset",
     .flags = SETTINGS_VERBOSE | SETTINGS_ANY_LIBOMP},
    {SETTING(KMP_AFFINITY, affinity, affinity),
     .forms =
         "[MODIFIER,...]TYPE[,PERMUTE[,OFFSET]], where TYPE is none, disabled, compact, scatter, balanced or "
         "explicit, and MODIFIER is verbose, norespect, reset, granularity=UNIT or proclist=[LIST]",
     .otherwise = "unset", .flags = LIBOMP_ONLY},
    {SETTING(KMP_HW_SUBSET, subset, subset),
     .forms = "counts of sockets, NUMA nodes, caches, cores and threads with optional offsets, such as "
              "1s,8c@4,1t; "
              "the units are s, n, ll, c and t",
     .otherwise = "all of it", .flags = LIBOMP_ONLY},
    {SETTING(KMP_BLOCKTIME, blocktime, blocktime_ms),
     .forms = "infinite, or a whole number with an optional ms or us", .initial = "200",
     .flags = LIBOMP_ONLY},
    {SETTING(KMP_LIBRARY, choice, library), .forms = "serial, turnaround or throughput", .words = libraries,
     .initial = "throughput", .flags = LIBOMP_ONLY},
    {SETTING(KMP_DEVICE_THREAD_LIMIT, limit, device_thread_limit), FROM(1), .otherwise = "no limit",
     .flags = LIBOMP_ONLY},
    {SETTING(KMP_ALL_THREADS, limit, device_thread_limit), FROM(1), .otherwise = "no limit",
     .flags = LIBOMP_ONLY},
    {SETTING(KMP_TEAMS_THREAD_LIMIT, limit, league_thread_limit), FROM(1), .otherwise = "one for each CPU",
     .flags = LIBOMP_ONLY},
    {BOOLEAN(KMP_DETERMINISTIC_REDUCTION, deterministic_reduction), .initial = "false",
     .flags = SETTINGS_VERBOSE | SETTINGS_ANY_LIBOMP},
    {BOOLEAN(KMP_INHERIT_FP_CONTROL, inherit_fp_control), .initial = "true",
     .flags = SETTINGS_VERBOSE | SETTINGS_ANY_LIBOMP},
    {BOOLEAN(KMP_SETTINGS, display_settings), .initial = "false", .flags = LIBOMP_ONLY},
    {BOOLEAN(KMP_WARNINGS, warnings), .initial = "true", .flags = LIBOMP_ONLY},
    {BOOLEAN(KMP_DUPLICATE_LIB_OK, duplicate_library), .initial = "false",
     .flags = SETTINGS_HIDDEN | SETTINGS_LIBOMP},
    {SETTING(OPENPOP_DOMAINS, division, domains), .forms = "auto, numa, l3, socket, kind, or " CPU_LIST,
     .words = domain_units, .otherwise = "auto, without binding", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(OPENPOP_HIERARCHY, hierarchy), .initial = "true", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_SPEEDS, speeds, speeds),
     .forms = "up to 1024 numbers from 0.000001 to 1000000, one for each domain, such as 3,1",
     .otherwise = "measured speeds", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(OPENPOP_BALANCE, balance), .initial = "false", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_PLACEMENT, choice, placement), .forms = "auto, spread or origin", .words = placements,
     .initial = "auto", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(OPENPOP_MIGRATION, migration), .initial = "true", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_STATS, text, stats_file), .forms = "a file name", .otherwise = "unset",
     .flags = SETTINGS_VERBOSE | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_TRACE, text, trace_file), .forms = "a file name", .otherwise = "unset",
     .flags = SETTINGS_VERBOSE | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_CALIBRATION, text, calibration_file), .forms = "a file name",
     .otherwise = "quick estimates", .flags = SETTINGS_VERBOSE | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_REMEMBER, text, remember_file), .forms = "a file name", .otherwise = "unset",
     .flags = SETTINGS_VERBOSE | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_NODES, integer, nodes), .forms = "a whole number from 1 to 1024", .min = 1,
     .max = JOB_MAX_NODES, .otherwise = "one node", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_HOSTS, text, hosts),
     .forms = "names, addresses or ranges, with commas or spaces between them", .otherwise = "this machine",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_HOSTFILE, text, host_file), .forms = "a file name", .otherwise = "this machine",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_SSH, text, ssh), .forms = "a command with its options", .initial = "ssh",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_INTERFACE, text, interface), .forms = "a name such as eth0",
     .otherwise = "one that reaches the origin", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_TRANSPORT, choice, transport), .forms = "auto, tcp or rdma", .words = transports,
     .initial = "auto", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_SHARED_FOLDER, text, shared_folder), .forms = "a folder that all nodes see",
     .otherwise = "the home folder", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_SUPERVISOR, text, supervisor), .forms = "a name", .otherwise = "unset",
     .flags = SETTINGS_HIDDEN | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_MODEL, text, model_file), .forms = "the name of a file", .otherwise = "unset",
     .flags = SETTINGS_HIDDEN | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_JOIN_TIMEOUT, integer, join_timeout_s),
     .forms = "a whole number of seconds from 1 to 86400", .min = 1, .max = 86400, .initial = "60",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_LINK_TIMEOUT, integer, link_timeout_s),
     .forms = "a whole number of seconds from 2 to 86400", .min = 2, .max = 86400, .initial = "30",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_PAGE_HOLD, integer, page_hold_us),
     .forms = "a whole number of microseconds from 0 to 1000000", .max = 1000000, .initial = "100",
     .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_READ_AHEAD, integer, read_ahead_pages), .forms = "a whole number from 0 to 1024",
     .min = 0, .max = 1024, .initial = "256", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_SHARDS, integer, shards), .forms = "a whole number from 0 to 16", .min = 0,
     .max = JOB_MAX_SHARDS, .initial = "0", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(OPENPOP_PREFETCH, prefetch), .initial = "true", .flags = SETTINGS_VERBOSE},
    {BOOLEAN(OPENPOP_MPROTECT, use_mprotect), .initial = "false", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_PROBE_SHARE, percent, probe_share_percent), .forms = "a percentage above 0, up to 100",
     .max = 100, .initial = "10", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_PROBE_COUNT, integer, probe_count), .forms = "a whole number from 1 to 1000000",
     .min = 1, .max = 1000000, .initial = "10", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_FAULT_PERIOD, real, fault_period_us),
     .forms = "a number of microseconds from 0 to 1000000000", .max = 1000000000,
     .otherwise = "a multiple of the measured cost of a fault", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_MISS_THRESHOLD, real, miss_threshold), .forms = "a number from 0 to 1000", .max = 1000,
     .initial = "3", .flags = SETTINGS_VERBOSE},
    {SETTING(OPENPOP_EVENTS, events, events),
     .forms = "two names and a comma, such as PAPI_L2_TCM,PAPI_TOT_INS",
     .otherwise = "last-level misses and instructions", .flags = SETTINGS_VERBOSE | SETTINGS_TRUSTED},
    {SETTING(OPENPOP_FALLBACK_SCHEDULE, schedule, fallback_schedule),
     .forms = "KIND[,CHUNK], where KIND is static, dynamic, guided or auto", .max = SETTINGS_AUTO,
     .otherwise = "static, or dynamic for ordered and doacross loops", .flags = SETTINGS_VERBOSE},
    {SETTING(HWLOC_XMLFILE, text, hwloc_xml_file), .forms = "the name of a file from lstopo",
     .otherwise = "this machine", .flags = SETTINGS_HIDDEN | SETTINGS_TRUSTED},
    {SETTING(HWLOC_SYNTHETIC, text, hwloc_synthetic), .forms = "a description such as package:2 core:8 pu:2",
     .otherwise = "this machine", .flags = SETTINGS_HIDDEN},
    {.name = NULL},
};
