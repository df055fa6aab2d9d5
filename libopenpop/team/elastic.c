#include "team/elastic.h"

#include <link.h>
#include <string.h>

#include "settings/settings.h"
#include "team/placement.h"
#include "team/trial.h"

#define STATE_BITS 8
#define KNOWN_REGIONS 1024
#define KNOWN_PROBES 16

/* In a job every node reads these, so each is written only when it changes. */
_Atomic uint32_t team_elastic_word;
static _Atomic unsigned cut_size; /* of the owner's latest region; 0 if it had its whole team */
static _Atomic unsigned smallest;
static _Atomic bool awaits_loop; /* a region's first call has shown none yet */

/* The first thread to fork. Only its outermost regions are cut, and the rest is its alone. */
static _Atomic(const struct team_thread *) owner;
static const void *known[KNOWN_REGIONS];

void team_elastic_startup(void)
{
    const struct settings *settings = settings_get();
    if (base_span ? settings->placement == SETTINGS_PLACEMENT_AUTO && settings->migration : settings->balance)
        atomic_store(&team_elastic_word, TEAM_ELASTIC_ASKED);
}

static void fix_at(unsigned size, enum team_elastic_state why)
{
    atomic_compare_exchange_strong(&team_elastic_word, &(uint32_t){TEAM_ELASTIC_OPEN},
                                   size << STATE_BITS | why);
}

void team_elastic_fix(enum team_elastic_state why)
{
    if (!team_elastic_is_open())
        return;
    const struct team_thread *outermost = team_current ? team_ancestor(team_current, 1) : NULL;
    fix_at(outermost && outermost->size == atomic_load(&cut_size) ? outermost->size : 0, why);
}

enum team_elastic_state team_elastic_state(void)
{
    return (enum team_elastic_state)(atomic_load(&team_elastic_word) & ((1U << STATE_BITS) - 1));
}

unsigned team_elastic_fixed_size(void)
{
    return atomic_load(&team_elastic_word) >> STATE_BITS;
}

bool team_elastic_has_cut(void)
{
    return atomic_load_explicit(&cut_size, memory_order_relaxed) != 0;
}

unsigned team_elastic_smallest(void)
{
    return atomic_load(&smallest);
}

void team_elastic_count_loop(const struct team_thread *self)
{
    if (self->number == 0 && team_level(self) > 0 && atomic_load_explicit(&awaits_loop, memory_order_relaxed))
        atomic_store_explicit(&awaits_loop, false, memory_order_relaxed);
}

static bool is_system_library(const char *path)
{
    static const char *const names[] = {"libc.so",      "libm.so",    "libstdc++.so", "libc++abi.so",
                                        "libgfortran.", "libgomp",    "libopenpop",   "libnuma.so",
                                        "libudev.so",   "libasan.so", "libtsan.so",   "libubsan.so"};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < BASE_COUNT(names); i++)
        if (strncmp(name, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* Compilers make threadprivate variables thread-local, so any thread-local data may be that. */
static int has_thread_data(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    return module->dlpi_tls_modid != 0 && !is_system_library(module->dlpi_name);
}

/* False at a region's first call, and always if there is no room to note it. */
static bool is_known(const void *region)
{
    for (unsigned probe = 0; probe < KNOWN_PROBES; probe++) {
        const void **slot = &known[((uintptr_t)region / 16 * 37 + probe) % KNOWN_REGIONS];
        if (*slot == region)
            return true;
        if (!*slot) {
            *slot = region;
            break;
        }
    }
    return false;
}

static bool is_owner(const struct team_thread *self)
{
    const struct team_thread *found = atomic_load_explicit(&owner, memory_order_relaxed);
    if (!found && team_level(self) == 0 && atomic_compare_exchange_strong(&owner, &found, self))
        return true;
    return found == self;
}

static unsigned fit(const struct team_thread *self, const void *region, unsigned size, bool may_cut)
{
    if (!base_span)
        return may_cut ? team_trial_fit(size) : size;
    return self->team->contention->spans ? team_placement_fit(region, size, may_cut) : size;
}

/* Looks at what could make a change of size visible. */
static bool may_change(void)
{
    if (team_elastic_is_open() && dl_iterate_phdr(has_thread_data, NULL))
        fix_at(atomic_load(&cut_size), TEAM_ELASTIC_THREADPRIVATE);
    return team_elastic_is_open();
}

unsigned team_elastic_size(const struct team_thread *self, const void *region, unsigned size, bool chosen)
{
    if (!is_owner(self)) {
        team_elastic_fix(TEAM_ELASTIC_OTHER_TEAM);
        return size;
    }
    /* Without a loop, what a region does depends on its size: it may count its threads. */
    if (team_elastic_is_open() && atomic_load_explicit(&awaits_loop, memory_order_relaxed))
        fix_at(0, TEAM_ELASTIC_NO_LOOP);
    bool dynamic = team_icvs(self)->dynamic, elastic = dynamic || (!chosen && team_elastic_is_open());
    bool may_cut = elastic && is_known(region);
    unsigned before = atomic_load_explicit(&cut_size, memory_order_relaxed);
    if (!may_cut && elastic && team_elastic_is_open())
        atomic_store_explicit(&awaits_loop, true, memory_order_relaxed);
    if (!may_cut && before == 0)
        return size;

    unsigned fitted = fit(self, region, size, may_cut), cut = fitted < size ? fitted : 0;
    if (cut == before)
        return fitted;
    if (elastic && !dynamic && !may_change()) {
        fitted = fit(self, region, before ? before : size, false);
        cut = 0;
    }
    atomic_store(&cut_size, cut);
    if (cut && (cut < atomic_load(&smallest) || atomic_load(&smallest) == 0))
        atomic_store(&smallest, cut);
    return fitted;
}
