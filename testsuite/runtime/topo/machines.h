/* Synthetic machines, and ways to state what is expected of them. */
#ifndef OPENPOP_TOPO_MACHINES_H
#define OPENPOP_TOPO_MACHINES_H

#include "runtime/settings/icv.h"
#include "runtime/settings/read.h"
#include "runtime/topo/divide.h"
#include "runtime/topo/machine.h"
#include "runtime/topo/topo.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

static inline struct topo_machine synthetic(const char *description)
{
    return topo_machine_load(description, NULL, topo_process_cpus());
}

/* Release with free(division.list.sets). */
static inline struct settings_division division_of(const char *variable, const char *text)
{
    struct settings_division division = {0};
    assert_int_equal(settings_parse(settings_find(variable), text, &division), SETTINGS_TAKEN);
    return division;
}

/* Compares `count` sets, `stride` bytes apart, with a list in the form of OMP_PLACES. */
static inline void expect_sets(const struct settings_cpus *first, size_t stride, unsigned count,
                               const char *wanted)
{
    struct settings_cpu_list list = division_of("OMP_PLACES", wanted).list;
    assert_int_equal(count, list.count);
    for (unsigned i = 0; i < count; i++)
        if (memcmp((const char *)first + i * stride, &list.sets[i], sizeof *first) != 0)
            fail_msg("set %u is not as in %s", i, wanted);
    free(list.sets);
}

#endif
