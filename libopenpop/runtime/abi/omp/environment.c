/* OMP_DISPLAY_ENV and omp_display_env. Both show initial values. */
#include "runtime/abi/omp/display.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/policy/team.h"
#include "runtime/settings/display.h"
#include "runtime/settings/icv.h"
#include "runtime/settings/settings.h"
#include "runtime/topo/topo.h"

#include <stdlib.h>

ABI_SETTER(omp_display_env, verbose)
{
    struct settings shown = *settings_complete();
    shown.schedule = settings_initial_icvs().schedule;
    if (shown.num_threads.count == 0)
        shown.num_threads = (struct settings_levels){1, {policy_team_plain_size()}};
    const struct topo_places *places = topo_places();
    shown.places = (struct settings_division){.unit = SETTINGS_UNIT_LIST};
    for (unsigned i = 0; i < places->count; i++) {
        struct settings_cpus cpus = topo_shown_place(i);
        settings_cpu_list_append(&shown.places.list, &cpus);
    }
    if (places->count == 0)
        shown.proc_bind = (struct settings_levels){0};
    settings_display(stderr, &shown, verbose);
    free(shown.places.list.sets);
}

void abi_environment_startup(void)
{
    const struct settings *settings = settings_get();
    enum settings_display display =
        settings->display_settings ? SETTINGS_DISPLAY_VERBOSE : settings->display_env;
    if (display != SETTINGS_DISPLAY_NOTHING)
        omp_display_env_body(display == SETTINGS_DISPLAY_VERBOSE);
}
