#include "abi/critical.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/sanitizer.h"
#include "task/memory.h"
#include "team/barrier.h"
#include "team/stats_records.h"

/* In a job a lock's page follows the lock from node to node, so nothing else may lie on it. */
#define SMALLEST_PAGE 4096

#define SYMBOL_PREFIX ".gomp_critical_user_"
#define CLANG_SUFFIX ".var"

struct abi_section {
    _Alignas(SMALLEST_PAGE) struct sync_lock lock;
    /* The holder's alone. Seldom written, and away from the line that waiters take. */
    _Alignas(
        OS_CACHE_LINE) unsigned reentries; /* of any section that it holds, while this one is the innermost */
    struct abi_section *outer;
    struct abi_section *successor; /* stands for this one from now on */
};

/* Never freed, and `word` is never followed: its module may be gone. */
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
static struct sync_lock names_lock;
static struct name *names;
static _Thread_local struct abi_section *innermost;

static char *look_up(const abi_critical_name *word, enum abi_compiler compiler)
{
    if (word == &abi_critical_unnamed)
        return base_copy_string("");
    struct team_stats_code code = {.address = word};
    team_stats_locate(&code);
    char *symbol = team_stats_symbol(&code);
    char *text = NULL;
    if (symbol && strncmp(symbol, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) == 0) {
        text = base_copy_string(symbol + strlen(SYMBOL_PREFIX));
        char *suffix = compiler == ABI_CLANG ? strstr(text, CLANG_SUFFIX) : NULL;
        if (suffix)
            *suffix = '\0';
    }
    free(symbol);
    free(code.module);
    return text;
}

static const char *text_of(struct name *name)
{
    if (!name->is_looked_up)
        name->text = look_up(name->word, name->compiler);
    name->is_looked_up = true;
    return name->text;
}

/* Clang's unnamed section looks like any other once its symbol is gone. */
static bool may_be_unnamed(struct name *name)
{
    return name->compiler == ABI_CLANG && !text_of(name);
}

static bool goes_with(struct name *fresh, struct name *known)
{
    /* The loader has joined those that libgomp would, so GCC's code alone reads no symbols. */
    if (fresh->compiler == ABI_GCC && known->compiler == ABI_GCC)
        return false;
    if (known->word == &abi_critical_unnamed && may_be_unnamed(fresh))
        return true;
    return text_of(fresh) && text_of(known) && strcmp(fresh->text, known->text) == 0;
}

/* Under the lock. */
static struct name *find_or_add(const abi_critical_name *word, enum abi_compiler compiler)
{
    for (struct name *known = names; known; known = known->next)
        if (known->word == word)
            return known;
    struct name *fresh = base_alloc(1, sizeof *fresh);
    *fresh = (struct name){.next = names, .word = word, .compiler = compiler};
    for (struct name *known = names; known && !fresh->section; known = known->next)
        if (goes_with(fresh, known))
            fresh->section = known->section;
    if (!fresh->section)
        fresh->section = memset(task_memory(SMALLEST_PAGE, SMALLEST_PAGE), 0, SMALLEST_PAGE);
    return names = fresh;
}

/* Makes `unnamed` stand for every section in use that may be the unnamed one. Waits for their holders. */
static void absorb_stripped(struct name *unnamed)
{
    for (struct name *name = unnamed->next; name; name = name->next) {
        sync_lock_acquire(&names_lock);
        bool absorbs = may_be_unnamed(name);
        sync_lock_release(&names_lock);
        if (!absorbs)
            continue;
        sync_lock_acquire(&name->section->lock);
        name->section->successor = unnamed->section;
        sync_lock_release(&name->section->lock);
    }
}

__attribute__((noinline, cold)) static struct abi_section *first_use(abi_critical_name *word,
                                                                     enum abi_compiler compiler)
{
    int program_errno = errno;
    sync_lock_acquire(&names_lock);
    struct name *name = find_or_add(word, compiler);
    sync_lock_release(&names_lock);
    /* A thread that holds a section must not wait for the others, and leaves that to a later entry. */
    bool is_unnamed = word == &abi_critical_unnamed;
    if (is_unnamed && !innermost)
        absorb_stripped(name);
    if (!is_unnamed || !innermost || !name->next)
        atomic_store_explicit(word, name->section, memory_order_release);
    errno = program_errno;
    return name->section;
}

static bool holds(const struct abi_section *section)
{
    const struct abi_section *held = innermost;
    while (held && held != section)
        held = held->outer;
    return held;
}

void abi_critical_enter(abi_critical_name *name, enum abi_compiler compiler)
{
    struct abi_section *section = atomic_load_explicit(name, memory_order_acquire); /* first_use */
    if (BASE_UNLIKELY(!section))
        section = first_use(name, compiler);
    if (BASE_UNLIKELY(holds(section))) {
        innermost->reentries++;
        return;
    }
    team_lock_acquire(team_current, &section->lock);
    if (BASE_UNLIKELY(section->successor)) {
        atomic_store_explicit(name, section->successor, memory_order_release);
        team_lock_release(team_current, &section->lock);
        abi_critical_enter(name, compiler);
        return;
    }
    base_sanitizer_acquire(section);
    if (BASE_UNLIKELY(section->outer != innermost))
        section->outer = innermost;
    innermost = section;
}

/* Sections nest, so the last one entered is the one that ends. */
void abi_critical_leave(void)
{
    struct abi_section *section = innermost;
    if (BASE_UNLIKELY(section->reentries)) {
        section->reentries--;
        return;
    }
    innermost = section->outer;
    base_sanitizer_release(section);
    team_lock_release(team_current, &section->lock);
}

void abi_atomic_begin(void)
{
    static abi_critical_name name = &atomic_update;
    abi_critical_enter(&name, ABI_GCC);
}

void abi_atomic_end(void)
{
    abi_critical_leave();
}

void abi_critical_after_fork(void)
{
    sync_lock_init(&names_lock);
}
