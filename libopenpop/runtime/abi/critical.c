/* Each name word has its own lock, as under the compilers' runtimes. When both compilers' code has used one
 * name, the two sections are paired: each then takes a common lock before its own.
 *
 * Under separate runtimes a program may enter one compiler's section from inside the other's, so a thread
 * skips the common lock in two cases:
 * - It holds that lock itself, or an ancestor in its nest of teams does.
 * - The pairing was a guess, and one holder has kept it waiting for PAIRING_TIMEOUT_NS. In a stripped program
 *   any of clang's sections may be the unnamed one, so all are paired with GCC's unnamed section at first.
 */
#include "runtime/abi/critical.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/futex.h"
#include "common/base/module.h"
#include "common/base/sanitizer.h"
#include "runtime/task/memory.h"
#include "runtime/team/initial.h"
#include "runtime/team/lock.h"

/* In a job a lock's page follows the lock from node to node, so nothing else may lie on it. */
#define SMALLEST_PAGE 4096

#define SYMBOL_PREFIX ".gomp_critical_user_"
#define CLANG_SUFFIX ".var"

#define PAIRING_TIMEOUT_NS 2000000000
#define POLL_NS 100000

struct abi_section {
    _Alignas(SMALLEST_PAGE) struct sync_lock lock;
    /* The rest has its own cache line, which a section that is neither paired nor nested never writes. */
    _Alignas(ARCH_CACHE_LINE) _Atomic(struct abi_section *) common; /* NULL in a common section itself */
    struct abi_section *common_held; /* the common section that the holder took, if any */
    struct abi_section *outer;       /* the section that the holder entered before this one, if any */
    atomic_bool is_guess;            /* it was paired without knowing its name */
    /* Only in a common section. They tell a waiter who holds it, and whether it changes hands. */
    _Atomic(struct abi_section *) entered_through;
    atomic_uint entries;
};

/* A record is never freed. `word` is not dereferenced, because its module may have been unloaded. */
struct name {
    struct name *next;
    const abi_critical_name *word;
    enum abi_compiler compiler;
    bool is_looked_up;
    char *text; /* NULL if the symbol has been stripped */
    struct abi_section *section;
};

abi_critical_name abi_critical_unnamed;
static struct abi_section atomic_update;
static _Thread_local unsigned atomic_depth;
static struct sync_lock names_lock;
static struct name *names;

static char *look_up(const abi_critical_name *word, enum abi_compiler compiler)
{
    if (word == &abi_critical_unnamed)
        return base_copy_string("");
    struct dl_phdr_info module;
    if (!base_module_at(word, &module))
        return NULL;
    char *path = base_module_path(&module);
    char *symbol = base_module_symbol(path, (uintptr_t)word - module.dlpi_addr);
    char *text = NULL;
    if (symbol && strncmp(symbol, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) == 0) {
        text = base_copy_string(symbol + strlen(SYMBOL_PREFIX));
        char *suffix = compiler == ABI_CLANG ? strstr(text, CLANG_SUFFIX) : NULL;
        if (suffix)
            *suffix = '\0';
    }
    free(symbol);
    free(path);
    return text;
}

static const char *text_of(struct name *name)
{
    if (!name->is_looked_up)
        name->text = look_up(name->word, name->compiler);
    name->is_looked_up = true;
    return name->text;
}

static struct abi_section *new_section(void)
{
    return memset(task_memory(SMALLEST_PAGE, SMALLEST_PAGE), 0, SMALLEST_PAGE);
}

static void pair_if_alike(struct name *gcc, struct name *clang)
{
    bool is_guess = !text_of(clang);
    if (is_guess ? gcc->word != &abi_critical_unnamed : !text_of(gcc) || strcmp(gcc->text, clang->text) != 0)
        return;
    struct abi_section *common = gcc->section->common;
    if (!common)
        common = clang->section->common;
    if (!common)
        common = new_section();
    if (is_guess)
        clang->section->is_guess = true;
    gcc->section->common = clang->section->common = common;
}

/* The caller holds names_lock. Symbols are read only once both compilers have sections. */
static struct abi_section *find_or_add(const abi_critical_name *word, enum abi_compiler compiler)
{
    for (struct name *known = names; known; known = known->next)
        if (known->word == word)
            return known->section;
    struct name *fresh = base_alloc(1, sizeof *fresh);
    *fresh = (struct name){.next = names, .word = word, .compiler = compiler, .section = new_section()};
    for (struct name *known = names; known; known = known->next)
        if (known->compiler != compiler)
            pair_if_alike(compiler == ABI_GCC ? fresh : known, compiler == ABI_GCC ? known : fresh);
    names = fresh;
    return fresh->section;
}

/* Whether the holder is the caller, or a thread that waits for the end of the caller's region. */
static bool is_held_by_ancestor(const struct abi_section *section, const struct team_thread *self)
{
    while (self) {
        for (const struct abi_section *held = self->critical; held; held = held->outer)
            if (held == section || held->common_held == section)
                return true;
        self = self->team->parent ? self->team->parent : ((const struct team_initial *)self)->outer;
    }
    return false;
}

/* Ends a guessed pairing that has kept `own` waiting too long for one holder of `other`. */
static bool gives_up(struct abi_section *own, struct abi_section *other, uint64_t waited_ns)
{
    struct abi_section *held = other->entered_through;
    if (!held)
        held = other;
    struct abi_section *suspect = held->is_guess && !own->is_guess ? held : own;
    if (held == own || !suspect->is_guess || waited_ns < PAIRING_TIMEOUT_NS)
        return false;
    atomic_store(&suspect->common, NULL);
    return true;
}

/* Takes the lock of `other`, which is paired with `own` or is their common section. Returns false if the
 * caller must skip it. This polls, because a sleep on the lock has no time limit. */
static bool take_other(struct abi_section *own, struct abi_section *other, const struct team_thread *self)
{
    if (sync_lock_try(&other->lock))
        return true;
    if (is_held_by_ancestor(other, self))
        return false;
    struct sync_spin spin = {0};
    unsigned entries = other->entries;
    uint64_t since = base_clock_ns();
    _Atomic uint32_t never_woken = 0;
    while (other->lock.state != SYNC_LOCK_FREE || !sync_lock_try(&other->lock)) {
        if (sync_spin_step(&spin))
            continue;
        if (entries != other->entries) {
            entries = other->entries;
            since = base_clock_ns();
        } else if (gives_up(own, other, base_clock_ns() - since)) {
            return false;
        }
        base_futex_wait_for(&never_woken, 0, POLL_NS);
    }
    return true;
}

__attribute__((noinline, cold)) static struct abi_section *
first_use(abi_critical_name *word, enum abi_compiler compiler, const struct team_thread *self)
{
    int program_errno = errno;
    sync_lock_acquire(&names_lock);
    struct abi_section *section = find_or_add(word, compiler);
    struct name *all = names;
    sync_lock_release(&names_lock);
    /* Waits for threads that entered the paired sections before there was a common lock. */
    struct abi_section *common = section->common;
    for (struct name *name = all; common && name; name = name->next) {
        struct abi_section *other = name->section;
        if (other != section && other->common == common && take_other(section, other, self))
            sync_lock_release(&other->lock);
    }
    atomic_store_explicit(word, section, memory_order_release);
    errno = program_errno;
    return section;
}

__attribute__((noinline)) static void enter_with_common(struct abi_section *section, struct team_thread *self)
{
    struct abi_section *common = section->common;
    if (common && !take_other(section, common, self))
        common = NULL;
    if (common) {
        base_sanitizer_acquire(common);
        atomic_store_explicit(&common->entered_through, section, memory_order_relaxed);
        common->entries++;
    }
    team_lock_acquire(self, &section->lock);
    section->common_held = common;
}

void abi_critical_enter(abi_critical_name *name, enum abi_compiler compiler)
{
    struct team_thread *self = team_self();
    struct abi_section *section = atomic_load_explicit(name, memory_order_acquire); /* first_use */
    if (BASE_UNLIKELY(!section))
        section = first_use(name, compiler, self);
    /* Reading `common` before taking the lock would fetch their page twice in a job. */
    team_lock_acquire(self, &section->lock);
    if (BASE_UNLIKELY(atomic_load_explicit(&section->common, memory_order_relaxed))) {
        team_lock_release(self, &section->lock);
        enter_with_common(section, self);
    }
    base_sanitizer_acquire(section);
    if (BASE_UNLIKELY(self->critical))
        section->outer = self->critical;
    self->critical = section;
}

void abi_critical_leave(abi_critical_name *name)
{
    struct abi_section *section = atomic_load_explicit(name, memory_order_relaxed);
    struct team_thread *self = team_self();
    self->critical = section->outer;
    if (BASE_UNLIKELY(section->outer))
        section->outer = NULL;
    if (BASE_UNLIKELY(section->common_held)) {
        base_sanitizer_release(section->common_held);
        sync_lock_release(&section->common_held->lock);
        section->common_held = NULL;
    }
    base_sanitizer_release(section);
    team_lock_release(self, &section->lock);
}

/* This nests, because a reduction's combiner may itself update atomically or reduce. */
void abi_atomic_begin(void)
{
    if (atomic_depth++ > 0)
        return;
    team_lock_acquire(team_current, &atomic_update.lock);
    base_sanitizer_acquire(&atomic_update);
}

void abi_atomic_end(void)
{
    if (--atomic_depth > 0)
        return;
    base_sanitizer_release(&atomic_update);
    team_lock_release(team_current, &atomic_update.lock);
}

void abi_critical_after_fork(void)
{
    sync_lock_init(&names_lock);
}
