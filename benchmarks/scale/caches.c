/* Takes the place of ThreadSanitizer's library, to which the compiler reports every access. */
#include "caches.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "turns.h"

#define LINE_SIZE 64
#define TABLE_BITS 20

/* These only order the threads. */
#define TRANSFER_NS 100
#define ATOMIC_NS 20
#define PAUSE_NS 20

struct line {
    uintptr_t number;
    uint64_t holders; /* a bit for each domain that has a copy */
    struct turns_version version;
};

static struct line table[1 << TABLE_BITS];
static unsigned lines_seen;
static uint64_t transfers;

static _Noreturn void give_up(const char *cause)
{
    (void)fprintf(stderr, "cannot count transfers: %s\n", cause);
    _Exit(EXIT_FAILURE);
}

static struct line *line_of(const volatile void *address)
{
    uintptr_t number = (uintptr_t)address / LINE_SIZE;
    size_t slot = number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TABLE_BITS);
    while (table[slot].number != number && table[slot].number != 0)
        slot = (slot + 1) % (1 << TABLE_BITS);
    if (table[slot].number == 0 && ++lines_seen > 1 << (TABLE_BITS - 1))
        give_up("the program touches too many lines");
    table[slot].number = number;
    return &table[slot];
}

static void touch(const volatile void *address, bool writes)
{
    struct turns_thread *self = turns_self;
    if (!self)
        return;
    struct line *line = line_of(address);
    bool others_hold = line->holders & ~self->domain_bit;
    if (others_hold && (writes || !(line->holders & self->domain_bit))) {
        transfers++;
        self->ns += TRANSFER_NS;
    }
    line->holders = (writes ? 0 : line->holders) | self->domain_bit;
    if (writes)
        line->version = (struct turns_version){line->version.writes + 1, self->ns};
}

static void touch_range(const char *start, size_t size, bool writes)
{
    for (const char *at = start; at < start + size; at += LINE_SIZE - (uintptr_t)at % LINE_SIZE)
        touch(at, writes);
}

static void before_load(const volatile void *address)
{
    if (!turns_self)
        return;
    turns_look(turns_self, address, &line_of(address)->version);
    touch(address, false);
}

/* A failed compare-and-swap takes the line too. */
static void before_update(const volatile void *address)
{
    if (!turns_self)
        return;
    turns_self->watched_count = 0;
    turns_take(turns_self);
    turns_self->ns += ATOMIC_NS;
    touch(address, true);
}

void caches_join(unsigned thread, unsigned threads, unsigned domain)
{
    if (threads > CACHES_MAX_THREADS || domain >= CACHES_MAX_DOMAINS)
        give_up("the limits are 1024 threads and 64 domains");
    turns_join(thread, threads, domain);
}

uint64_t caches_transfers(void)
{
    return transfers;
}

void caches_work(unsigned most_ns)
{
    turns_self->watched_count = 0;
    turns_self->ns += turns_random(most_ns);
}

void caches_pause(void)
{
    if (turns_self)
        turns_self->ns += PAUSE_NS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter): the compiler's interface */
#define HOOK(type, name, ...)                                                                                \
    type hook_##name(__VA_ARGS__) __asm__("__tsan_" #name);                                                  \
    type hook_##name(__VA_ARGS__)
#define ORDER int order __attribute__((unused))

#define PLAIN(size)                                                                                          \
    HOOK(void, read##size, void *at)                                                                         \
    {                                                                                                        \
        touch_range(at, size, false);                                                                        \
    }                                                                                                        \
    HOOK(void, write##size, void *at)                                                                        \
    {                                                                                                        \
        touch_range(at, size, true);                                                                         \
    }

#define UPDATE(bits, name, builtin)                                                                          \
    HOOK(uint##bits##_t, atomic##bits##_##name, uint##bits##_t *at, uint##bits##_t value, ORDER)             \
    {                                                                                                        \
        before_update(at);                                                                                   \
        return builtin(at, value, __ATOMIC_SEQ_CST);                                                         \
    }

#define SWAP(bits, strength)                                                                                 \
    HOOK(bool, atomic##bits##_compare_exchange_##strength, uint##bits##_t *at, uint##bits##_t *expected,     \
         uint##bits##_t value, ORDER)                                                                        \
    {                                                                                                        \
        before_update(at);                                                                                   \
        return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);  \
    }

#define ATOMIC(bits)                                                                                         \
    HOOK(uint##bits##_t, atomic##bits##_load, uint##bits##_t *at, ORDER)                                     \
    {                                                                                                        \
        before_load(at);                                                                                     \
        return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                                        \
    }                                                                                                        \
    UPDATE(bits, store, __atomic_exchange_n)                                                                 \
    UPDATE(bits, exchange, __atomic_exchange_n)                                                              \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                                              \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                              \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                                              \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                                                \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                              \
    SWAP(bits, strong)                                                                                       \
    SWAP(bits, weak)

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8)
ATOMIC(16)
ATOMIC(32)
ATOMIC(64)
/* NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter) */

HOOK(void, read_range, void *at, size_t size)
{
    touch_range(at, size, false);
}

HOOK(void, write_range, void *at, size_t size)
{
    touch_range(at, size, true);
}

HOOK(void, atomic_thread_fence, ORDER)
{
    /* GCC refuses a fence in a sanitized build, which compiles this file too. */
    static int word;
    __atomic_fetch_add(&word, 1, __ATOMIC_SEQ_CST);
}

HOOK(void, atomic_signal_fence, ORDER)
{
}

HOOK(void, init, void)
{
}
