#include "runtime/policy/calibration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "runtime/policy/stored.h"
#include "runtime/settings/scan.h"
#include "runtime/settings/settings.h"
#include "runtime/sync/wakeup.h"

static const struct field {
    const char *name;
    size_t offset;
    int64_t max;
} fields[] = {
    {"fault_cost_ns", offsetof(struct policy_calibration, fault_cost_ns), 60 * BASE_NS_PER_SECOND},
    {"bytes_per_second", offsetof(struct policy_calibration, bytes_per_second), INT64_MAX - 1},
    {"break_even_ns", offsetof(struct policy_calibration, break_even_ns), 1000 * BASE_NS_PER_SECOND},
    {"spin_ns", offsetof(struct policy_calibration, spin_ns), BASE_NS_PER_SECOND},
};

/* The file has a line for each field, in order, and then the speeds. */
struct reading {
    struct policy_calibration *calibration;
    size_t lines;
};

static char *chosen_path;
static uint64_t break_even_ns;

static bool scan_line(const char **at, void *contents)
{
    struct reading *reading = contents;
    struct policy_calibration *calibration = reading->calibration;
    size_t line = reading->lines++;
    if (line >= BASE_COUNT(fields)) {
        bool has_speeds = line == BASE_COUNT(fields) && settings_scan_word(at, "speeds");
        if (calibration->domain_count == 0)
            *at += strlen(*at);
        return has_speeds && policy_stored_scan_speeds(at, calibration->domain_count, calibration->speeds);
    }
    return settings_scan_word(at, fields[line].name) &&
           settings_scan_integer(at, 0, fields[line].max,
                                 (int64_t *)((char *)calibration + fields[line].offset));
}

static void print_lines(FILE *out, const void *contents)
{
    const struct policy_calibration *calibration = contents;
    for (size_t i = 0; i < BASE_COUNT(fields); i++)
        base_file_print(out, "%s %" PRIu64 "\n", fields[i].name,
                        *(const uint64_t *)((const char *)calibration + fields[i].offset));
    base_file_print(out, "speeds");
    policy_stored_print_speeds(out, calibration->domain_count, calibration->speeds);
}

static const struct policy_stored_format format = {"calibration", "OPENPOP_CALIBRATION", 1, scan_line,
                                                   print_lines};

bool policy_calibration_read(const char *path, const struct topo_domains *domains,
                             struct policy_calibration *calibration)
{
    struct reading reading = {.calibration = calibration};
    calibration->domain_count = domains ? domains->count : 0;
    if (policy_stored_read(&format, path, domains, &reading) != POLICY_STORED_READ)
        return false;
    if (reading.lines <= BASE_COUNT(fields))
        policy_stored_ignore(&format, path, "it is damaged: its last lines are missing");
    return reading.lines > BASE_COUNT(fields);
}

bool policy_calibration_write(const char *path, const struct topo_domains *domains,
                              const struct policy_calibration *calibration)
{
    return policy_stored_write(&format, path, domains, calibration);
}

/* Only the first call acts. The child of a job's fork makes domains again, for which the file does not hold.
 */
static void apply(struct topo_domains *domains)
{
    if (!chosen_path)
        return;
    struct policy_calibration *calibration = base_alloc(1, sizeof *calibration);
    if (policy_calibration_read(chosen_path, domains, calibration)) {
        for (unsigned d = 0; d < domains->count; d++)
            domains->items[d].speed = calibration->speeds[d];
        domains->speeds_calibrated = true;
        break_even_ns = calibration->break_even_ns;
        sync_wakeup_calibrate(calibration->spin_ns);
        if (job_current && calibration->fault_cost_ns > 0)
            job_set_fault_cost(calibration->fault_cost_ns);
    }
    free(calibration);
    free(chosen_path);
    chosen_path = NULL;
}

void policy_calibration_startup(void)
{
    chosen_path = settings_claim_path(format.variable, settings_get()->calibration_file);
    topo_set_calibrator(apply);
    /* job_current may change only while there is one thread. On one machine this would load hwloc. */
    if (chosen_path && job_current)
        topo_domains();
}

uint64_t policy_calibrated_break_even_ns(void)
{
    return break_even_ns;
}
