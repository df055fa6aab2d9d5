/* What each setting takes and refuses, and how settings affect one another. */
#include "common/base/compiler.h"
#include "runtime/settings/icv.h"
#include "runtime/settings/read.h"
#include "runtime/settings/settings.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

static const struct settings_entry *entry_named(const char *name)
{
    const struct settings_entry *entry = settings_table;
    while (entry->name && strcmp(entry->name, name) != 0)
        entry++;
    assert_non_null(entry->name);
    return entry;
}

static void expect_printed(const char *name, const struct settings *settings, const char *wanted)
{
    const struct settings_entry *entry = entry_named(name);
    char printed[256] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");
    entry->type->print(entry, out, (const char *)settings + entry->offset);
    assert_int_equal(fclose(out), 0);
    assert_string_equal(printed, wanted);
}

static void release(struct settings *settings)
{
    for (const struct settings_entry *entry = settings_table; entry->name; entry++)
        if (entry->type->release)
            entry->type->release((char *)settings + entry->offset);
}

static void takes_what_people_type(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"OMP_DYNAMIC", "TrUe", "TRUE"},
        {"OMP_DYNAMIC", "1", "TRUE"},
        {"OMP_DYNAMIC", " \"on\"\r\n", "TRUE"},
        {"OMP_DYNAMIC", "' 0 '", "FALSE"},
        {"OMP_NUM_THREADS", "\"4 , 2\"\r", "4,2"},
        {"OMP_NUM_THREADS", "+08", "8"},
        {"OMP_SCHEDULE", "Static , 3", "STATIC,3"},
        {"OMP_SCHEDULE", "dynamic,0", "DYNAMIC"},
        {"OMP_SCHEDULE", "monotonic : guided,7", "MONOTONIC:GUIDED,7"},
        {"OMP_SCHEDULE", "nonmonotonic:static", "NONMONOTONIC:STATIC"},
        {"OMP_SCHEDULE", "HetProbe", "HETPROBE"},
        {"OMP_PROC_BIND", "1", "TRUE"},
        {"OMP_PROC_BIND", "spread, primary,close", "SPREAD,MASTER,CLOSE"},
        {"OMP_PLACES", "Cores ( 4 )", "CORES(4)"},
        {"OMP_PLACES", "domains(2)", "DOMAINS(2)"},
        {"OMP_PLACES", "{0:2}:3:4", "{0:2},{4:2},{8:2}"},
        {"OMP_PLACES", "{7:3:-2}", "{3,5,7}"},
        {"OMP_PLACES", "{6,7}:3:-3", "{6:2},{3:2},{0:2}"},
        {"OMP_PLACES", "{!1,0:4}", "{0,2:2}"},
        {"OMP_PLACES", "0:3,!{1}", "{0},{2}"},
        {"OMP_PLACES", "{1}:2:0", "{1},{1}"},
        {"OMP_PLACES", "{0-3},{4095}", "{0:4},{4095}"},
        {"GOMP_CPU_AFFINITY", "3 0-4:2, 1", "{3},{0},{2},{4},{1}"},
        {"OMP_STACKSIZE", "1GB", "1073741824"},
        {"OMP_STACKSIZE", "512", "524288"},
        {"OMP_STACKSIZE", "1.5 m", "1572864"},
        {"OMP_STACKSIZE", "20000B", "20000"},
        {"GOMP_SPINCOUNT", "30G", "30000000000"},
        {"GOMP_SPINCOUNT", "Infinity", "18446744073709551615"},
        {"GOMP_SPINCOUNT", "99999999999T", "18446744073709551615"},
        {"OMP_THREAD_LIMIT", "99999999999999999999999", "2147483647"},
        {"OMP_WAIT_POLICY", "Active", "ACTIVE"},
        {"OMP_DISPLAY_ENV", "1", "TRUE"},
        {"OMP_DISPLAY_ENV", "verbose", "VERBOSE"},
        {"OMP_AFFINITY_FORMAT", " '%0.4n' %{host}%%", " '%0.4n' %{host}%%"},
        {"OMP_ALLOCATOR", "OMP_High_BW_mem_space", "omp_high_bw_mem_alloc"},
        {"OPENPOP_DOMAINS", "L3", "L3"},
        {"OPENPOP_DOMAINS", "{0},{0,1},{1}", "{0},{0:2},{1}"},
        {"OPENPOP_SPEEDS", "3, 1.5", "3,1.5"},
        {"OPENPOP_STATS", "\"my run.json\"\r", "my run.json"},
        {"OPENPOP_PROBE_SHARE", "2.5%", "2.5"},
        {"OPENPOP_READ_AHEAD", "1024", "1024"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        const struct settings_entry *entry = entry_named(cases[i][0]);
        struct settings settings = {0};
        if (settings_parse(entry, cases[i][1], (char *)&settings + entry->offset) != SETTINGS_TAKEN)
            fail_msg("%s refuses '%s'", cases[i][0], cases[i][1]);
        expect_printed(cases[i][0], &settings, cases[i][2]);
        release(&settings);
    }
}

static void refuses_the_rest(void **state)
{
    (void)state;
    static const char *const cases[][12] = {
        {"OMP_DYNAMIC", "2", "truely", "\"true", "true false"},
        {"OMP_NUM_THREADS", "0", "-1", "4,", ",4", "4 2", "4.0", "4x", "2147483648", "18446744073709551620"},
        {"OMP_SCHEDULE", "fast", "static,", "static,-1", "monotonic", "monotonic:", "dynamic,4,4"},
        {"OMP_PROC_BIND", "true,close", "close,false", "near"},
        {"OMP_PLACES", "core", "cores(0)", "cores(2", "{}", "{0", "{4096}", "{1}:3:-1", "{0,!1}", "0,!1",
         "0,!0"},
        {"OMP_PLACES", "{0}:8193:0", "{0}:8192:0,1", "{0:0}", "{3-1}", "kind"},
        {"OPENPOP_DOMAINS", "numa(2)", "domains", "cores"},
        {"GOMP_CPU_AFFINITY", "3-1", "0,", "0-4:0", "a", "4096"},
        {"OMP_STACKSIZE", "0", "15K", "1025G", "-1", "1X", "nan", "1e999"},
        {"OMP_WAIT_POLICY", "true", "busy"},
        {"OMP_AFFINITY_FORMAT", "%", "%z", "%05n", "%.n", "%{host", "%5%", "%99999999999n"},
        {"OMP_ALLOCATOR", "omp_default_mem_alloc:pinned=true", "omp_default_mem_space:",
         "omp_default_mem_space:alignment=3", "omp_default_mem_space:access=null_fb"},
        {"KMP_AFFINITY", "explicit", "compact,", "compact,1,2,3", "granularity", "proclist=[", "proclist=[]",
         "proclist=[{1]"},
        {"KMP_HW_SUBSET", "2", "0c", "1c,2c", "1c@", "2c:eff0"},
        {"KMP_BLOCKTIME", "-1", "2s"},
        {"OPENPOP_SPEEDS", "0", "1,-1", "inf", "1,"},
        {"OPENPOP_NODES", "0", "1025"},
        {"OPENPOP_READ_AHEAD", "1025", "-1"},
        {"OPENPOP_PROBE_SHARE", "0", "101"},
        {"OPENPOP_FALLBACK_SCHEDULE", "hetprobe"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++)
        for (const char *const *text = &cases[i][1]; *text; text++)
            if (!settings_accepted_forms(cases[i][0]) || settings_accepts(cases[i][0], *text))
                fail_msg("%s takes '%s'", cases[i][0], *text);
    assert_string_equal(settings_accepted_forms("OPENPOP_PLACEMENT"), "auto, spread or origin");
    assert_null(settings_accepted_forms("OPENPOP_NOTHING"));
    assert_false(settings_accepts("OPENPOP_NOTHING", "1"));
}

static void every_entry_is_whole(void **state)
{
    (void)state;
    for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
        assert_true(entry->forms && !entry->initial != !entry->otherwise);
        if (entry->initial)
            assert_int_equal(settings_parse(entry, entry->initial, NULL), SETTINGS_TAKEN);
        if (!(entry->flags & SETTINGS_VERBATIM))
            assert_int_equal(settings_parse(entry, " '' \r", NULL), SETTINGS_EMPTY);
    }
}

static void refused_text_changes_nothing(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        "{", "}",  ",", ":", "!", "-",     "0",      "1", "7",    "4095",
        " ", "\"", "%", "(", ")", "cores", "static", "k", "\xff", "99999999999999999999"};
    static const char zeros[sizeof(struct settings)];
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        char text[256] = "";
        for (int length = 0, left = (int)(unit_random(&seed) % 9); left > 0; left--)
            length += sprintf(text + length, "%s", pieces[unit_random(&seed) % BASE_COUNT(pieces)]);
        for (const struct settings_entry *entry = settings_table; entry->name; entry++) {
            struct settings settings;
            memset(&settings, 0, sizeof settings);
            if (settings_parse(entry, text, (char *)&settings + entry->offset) != SETTINGS_TAKEN)
                assert_memory_equal((char *)&settings + entry->offset, zeros, entry->type->size);
            release(&settings);
        }
    }
}

static struct settings_reading reading;

/* `assignments` are separated by blanks. Those of a program that was linked with libomp begin with clang=. */
static struct settings read_with(const char *assignments)
{
    bool clang = strncmp(assignments, "clang=", 6) == 0;
    char text[256];
    (void)snprintf(text, sizeof text, "%s", assignments);
    assert_int_equal(clearenv(), 0);
    for (char *rest = text; rest && *rest;) {
        const char *name = strsep(&rest, "=");
        assert_int_equal(setenv(name, strsep(&rest, " "), 1), 0);
    }
    settings_read_own(&reading);
    settings_read_openmp(&reading, (struct settings_linked){.libomp = clang, .libomp_first = clang});
    return settings_settle(&reading);
}

static void settings_affect_one_another(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "OMP_MAX_ACTIVE_LEVELS", "1"},
        {"", "OPENPOP_HIERARCHY", "TRUE"},
        {"", "OPENPOP_PAGE_HOLD", "100"},
        {"", "OPENPOP_FAULT_PERIOD", ""},
        {"OPENPOP_READ_AHEAD=", "OPENPOP_READ_AHEAD", "256"},
        {"OPENPOP_READ_AHEAD=2000", "OPENPOP_READ_AHEAD", "256"},
        {"OMP_NUM_THREADS=3,2", "OMP_MAX_ACTIVE_LEVELS", "255"},
        {"OMP_PROC_BIND=spread,close", "OMP_MAX_ACTIVE_LEVELS", "255"},
        {"OMP_NUM_THREADS=3,2 OMP_NESTED=false", "OMP_MAX_ACTIVE_LEVELS", "1"},
        {"OMP_NESTED=true OMP_MAX_ACTIVE_LEVELS=1", "OMP_NESTED", "FALSE"},
        {"OMP_NUM_THREADS_ALL=5 OMP_NUM_THREADS_DEV=3", "OMP_NUM_THREADS", "5"},
        {"OMP_NUM_THREADS_ALL=5 OMP_NUM_THREADS=3", "OMP_NUM_THREADS", "3"},
        {"OMP_CANCELLATION_ALL=true", "OMP_CANCELLATION", "FALSE"},
        {"OMP_PLACES=cores", "OMP_PROC_BIND", "TRUE"},
        {"OMP_PLACES={0} OMP_PROC_BIND=false", "OMP_PLACES", ""},
        {"OMP_PROC_BIND=close", "OMP_PLACES", "THREADS"},
        {"GOMP_CPU_AFFINITY=1,0", "OMP_PLACES", "{1},{0}"},
        {"GOMP_CPU_AFFINITY=1 OMP_PLACES={0}", "OMP_PLACES", "{0}"},
        {"GOMP_STACKSIZE=300", "OMP_STACKSIZE", "307200"},
        {"GOMP_STACKSIZE=300 OMP_STACKSIZE=1M", "OMP_STACKSIZE", "1048576"},
        {"OMP_TARGET_OFFLOAD=mandatory", "OMP_DEFAULT_DEVICE", "-4"},
        {"OMP_MAX_ACTIVE_LEVELS=1000", "OMP_MAX_ACTIVE_LEVELS", "255"},
        {"KMP_STACKSIZE=1M", "OMP_STACKSIZE", "0"},
        {"clang= KMP_STACKSIZE=100000 OMP_STACKSIZE=1M", "OMP_STACKSIZE", "100000"},
        {"clang= GOMP_STACKSIZE=300 OMP_STACKSIZE=1M", "OMP_STACKSIZE", "307200"},
        {"clang= OMP_NUM_THREADS=3,2", "OMP_MAX_ACTIVE_LEVELS", "2147483647"},
        {"clang= OMP_NUM_THREADS_ALL=5", "OMP_NUM_THREADS", ""},
        {"clang= OMP_PROC_BIND=true", "OMP_PLACES", "CORES"},
        {"clang= OMP_PLACES=cores", "OMP_PROC_BIND", "SPREAD"},
        {"clang= KMP_AFFINITY=none OMP_PLACES=cores", "OMP_PLACES", ""},
        {"clang= KMP_AFFINITY=verbose OMP_PLACES=cores", "OMP_PLACES", "CORES"},
        {"clang= KMP_BLOCKTIME=infinite", "OMP_WAIT_POLICY", "ACTIVE"},
        {"clang= OMP_WAIT_POLICY=passive", "KMP_BLOCKTIME", "0"},
        {"clang= KMP_ALL_THREADS=4 KMP_DEVICE_THREAD_LIMIT=3", "KMP_ALL_THREADS", "3"},
    };
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        struct settings settings = read_with(cases[i][0]);
        expect_printed(cases[i][1], &settings, cases[i][2]);
        release(&reading.values);
    }
}

static void an_allocator_has_traits(void **state)
{
    (void)state;
    struct settings settings = read_with("OMP_ALLOCATOR=omp_low_lat_mem_space:alignment=64,fallback=null_fb");
    assert_int_equal(settings.allocator.handle, 0);
    assert_int_equal(settings.allocator.memory_space, 4);
    assert_int_equal(settings.allocator.trait_count, 2);
    assert_int_equal(settings.allocator.traits[0].key, 2);
    assert_int_equal(settings.allocator.traits[0].value, 64);
    assert_int_equal(settings.allocator.traits[1].key, 5);
    assert_int_equal(settings.allocator.traits[1].value, 12);
    release(&reading.values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_what_people_type),      cmocka_unit_test(refuses_the_rest),
        cmocka_unit_test(every_entry_is_whole),        cmocka_unit_test(refused_text_changes_nothing),
        cmocka_unit_test(settings_affect_one_another), cmocka_unit_test(an_allocator_has_traits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
