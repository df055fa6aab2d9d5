#include "runtime/topo/calibration.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "runtime/settings/scan.h"
#include "runtime/settings/settings.h"
#include "runtime/sync/wakeup.h"
#include "runtime/topo/stored.h"

static const struct field {
    const char *name;
    size_t offset;
    int64_t max;
} fields[] = {
    {"fault_cost_ns", offsetof(struct topo_calibration, fault_cost_ns), 60 * BASE_NS_PER_SECOND},
    {"bytes_per_second", offsetof(struct topo_calibration, bytes_per_second), INT64_MAX - 1},
    {"break_even_ns", offsetof(struct topo_calibration, break_even_ns), 1000 * BASE_NS_PER_SECOND},
    {"spin_ns", offsetof(struct topo_calibration, spin_ns), BASE_NS_PER_SECOND},
};

/* The file has a line for each field, in order, and then the speeds. */
struct reading {
    struct topo_calibration *calibration;
    size_t lines;
};

static char *chosen_path;
static uint64_t break_even_ns;

static bool scan_line(const char **at, void *contents)
{
    struct reading *reading = contents;
    struct topo_calibration *calibration = reading->calibration;
    size_t line = reading->lines++;
    if (line >= BASE_COUNT(fields))
        return line == BASE_COUNT(fields) && settings_scan_word(at, "speeds") &&
               topo_stored_scan_speeds(at, calibration->domain_count, calibration->speeds);
    return settings_scan_word(at, fields[line].name) &&
           settings_scan_integer(at, 0, fields[line].max,
                                 (int64_t *)((char *)calibration + fields[line].offset));
}

static void print_lines(FILE *out, const void *contents)
{
    const struct topo_calibration *calibration = contents;
    for (size_t i = 0; i < BASE_COUNT(fields); i++)
        base_file_print(out, "%s %" PRIu64 "\n", fields[i].name,
                        *(const uint64_t *)((const char *)calibration + fields[i].offset));
    base_file_print(out, "speeds");
    topo_stored_print_speeds(out, calibration->domain_count, calibration->speeds);
}

static const struct topo_stored_format format = {"calibration", "OPENPOP_CALIBRATION", 1, scan_line,
                                                 print_lines};

bool topo_calibration_read(const char *path, const struct topo_domains *domains,
                           struct topo_calibration *calibration)
{
    struct reading reading = {.calibration = calibration};
    calibration->domain_count = domains->count;
    if (topo_stored_read(&format, path, domains, &reading) != TOPO_STORED_READ)
        return false;
    if (reading.lines <= BASE_COUNT(fields))
        topo_stored_ignore(&format, path, "it is damaged: its last lines are missing");
    return reading.lines > BASE_COUNT(fields);
}

bool topo_calibration_write(const char *path, const struct topo_domains *domains,
                            const struct topo_calibration *calibration)
{
    return topo_stored_write(&format, path, domains, calibration);
}

void topo_calibration_startup(void)
{
    chosen_path = topo_stored_claim(format.variable, settings_get()->calibration_file);
    /* job_current may change only while there is one thread. On one machine this would load hwloc. */
    if (chosen_path && job_current)
        topo_domains();
}

void topo_calibration_apply(struct topo_domains *domains)
{
    if (!chosen_path)
        return;
    struct topo_calibration *calibration = base_alloc(1, sizeof *calibration);
    if (topo_calibration_read(chosen_path, domains, calibration)) {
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

uint64_t topo_calibrated_break_even_ns(void)
{
    return break_even_ns;
}
