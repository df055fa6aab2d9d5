/* Plain loads, stores and atomics on pages that several nodes fight over. */
#include "support/nodes.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak openpop_prefetch_write

enum {
    PAGE = 4096,
    BLOCK = 2 << 20, /* of a shard */
    ROUNDS = 60,
    REPEATS = 50
};

/* The barrier makes the page change hands in every round. */
static void atomics(void)
{
    static long sum;
    static double real_sum;
    long on_stack = 0, size = 0, *on_heap = calloc(1, sizeof *on_heap);
#pragma omp parallel reduction(+ : size)
    {
        size++;
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < REPEATS; i++) {
#pragma omp atomic
                sum++;
#pragma omp atomic
                real_sum += 0.5;
#pragma omp atomic
                on_stack += 2;
#pragma omp atomic
                *on_heap += 3;
            }
#pragma omp barrier
        }
        nodes_note();
    }
    long count = size * ROUNDS * REPEATS;
    CHECK_EQUAL(sum, count);
    CHECK_EQUAL(real_sum * 2, count);
    CHECK_EQUAL(on_stack, 2 * count);
    CHECK_EQUAL(*on_heap, 3 * count);
    free(on_heap);
}

static void interleaved(void)
{
    static _Alignas(PAGE) volatile unsigned char bytes[PAGE];
#pragma omp parallel
    {
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp for schedule(static, 1) nowait
            for (int i = 0; i < PAGE; i++)
                bytes[i] += (unsigned char)i;
            if (round % 4 == 0) {
#pragma omp barrier
            }
        }
        nodes_note();
    }
    for (int i = 0; i < PAGE; i++)
        CHECK_EQUAL(bytes[i], (unsigned char)(i * ROUNDS));
}

/* One instruction needs two pages at once, and every other node wants both. They lie in two blocks. */
static void straddling(void)
{
    struct __attribute__((packed)) {
        char before[BLOCK - 4];
        volatile uint64_t word;
    } *pages = aligned_alloc(BLOCK, (size_t)2 * BLOCK);
#pragma omp parallel
    {
        for (int round = 0; round < ROUNDS; round++) {
            pages->word = UINT64_C(0x0101010101010101) * (unsigned)round;
#pragma omp barrier
            CHECK_EQUAL(pages->word, UINT64_C(0x0101010101010101) * (unsigned)round);
#pragma omp barrier
        }
        nodes_note();
    }
    free(pages);
}

/* Whoever sees the flag must see what was written before it, though the two travel on different channels. */
static void flags(void)
{
    enum {
        WORDS = 4,
        LAST = 300
    };
    struct {
        _Alignas(BLOCK) _Atomic long value;
    } *words = aligned_alloc(BLOCK, WORDS * sizeof *words);
    for (int i = 0; i < WORDS; i++)
        words[i].value = 0;
#pragma omp parallel
    {
        for (long round = 0; round < LAST; round++) {
            if (omp_get_thread_num() == round / 20 % omp_get_num_threads())
                for (int i = 0; i < WORDS; i++)
                    words[i].value++;
            for (long i = WORDS, flag = 0; i-- > 0;) {
                long value = words[i].value;
                CHECK(value >= flag);
                flag = value;
            }
            if (round % 20 == 0) {
#pragma omp barrier
            }
        }
        nodes_note();
    }
    CHECK_EQUAL(words[WORDS - 1].value, LAST);
    free(words);
}

enum {
    STAMPS = 3 * BLOCK / PAGE
};

struct stamp {
    _Alignas(PAGE) _Atomic long round;
};

static bool are_in_order(const struct stamp *pages)
{
    for (long i = STAMPS, later = 0; i-- > 0;) {
        long round = pages[i].round;
        if (round < later)
            return false;
        later = round;
    }
    return true;
}

static void check_in_child(const struct stamp *pages)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(!are_in_order(pages));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* The same for pages that are read ahead, planned and passed on by other readers, and across pauses. */
static void stamps(void)
{
    struct stamp *pages =
        mmap(NULL, STAMPS * sizeof *pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    for (long round = 1; round <= 8; round++) {
#pragma omp parallel
        {
            long role = (omp_get_thread_num() + round / 3) % omp_get_num_threads();
            for (int i = 0; role == 0 && i < STAMPS; i++)
                pages[i].round = round;
            if (role == 1)
                check_in_child(pages);
            CHECK(are_in_order(pages));
            nodes_note();
        }
        CHECK_EQUAL(pages[STAMPS - 1].round, round);
    }
    /* The pages are still in flight as they are unmapped. */
#pragma omp parallel
    openpop_prefetch_write(pages, STAMPS * sizeof *pages);
    CHECK_EQUAL(munmap(pages, STAMPS * sizeof *pages), 0);
}

/* No runtime call tells a thread of its turn. */
static void spinning(void)
{
    static _Atomic int turn;
    static int payload[3 * PAGE];
#pragma omp parallel num_threads(openpop_get_num_nodes())
    {
        int size = omp_get_num_threads();
        for (int mine = omp_get_thread_num(); mine < 5 * size; mine += size) {
            while (atomic_load_explicit(&turn, memory_order_acquire) != mine)
                continue;
            for (int i = 0; i < 3 * PAGE; i++)
                CHECK_EQUAL(payload[i]++, mine);
            atomic_store_explicit(&turn, mine + 1, memory_order_release);
        }
        nodes_note();
    }
}

/* Each thread reads what another wrote, upwards and downwards. */
static void sweeps(void)
{
    enum {
        COUNT = 1 << 20
    };
    long *from = calloc(COUNT, sizeof *from), *to = malloc(COUNT * sizeof *to);
    for (int round = 0; round < 3; round++) {
#pragma omp parallel
        {
#pragma omp for
            for (long i = 0; i < COUNT; i++)
                to[i] = from[COUNT - 1 - i] + i;
#pragma omp for
            for (long i = 0; i < COUNT; i++)
                from[i] = to[(i + COUNT / 3) % COUNT] - (i + COUNT / 3) % COUNT + 1;
            nodes_note();
        }
    }
    for (long i = 0; i < COUNT; i++)
        CHECK_EQUAL(from[i], 3);
    free(from);
    free(to);
}

/* All threads read a table at random, and then update it across its planes. */
static void lookups(void)
{
    enum {
        PLANES = 16,
        PLANE = 50001,
        COUNT = PLANES * PLANE
    };
    long *table = malloc(COUNT * sizeof *table);
    for (long i = 0; i < COUNT; i++)
        table[i] = i;
#pragma omp parallel
    {
        uint64_t random = (uint64_t)omp_get_thread_num();
        for (int i = 0; i < 20000; i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            long index = (long)(random >> 33) % COUNT;
            CHECK_EQUAL(table[index], index);
        }
#pragma omp barrier
#pragma omp for
        for (long i = 0; i < PLANE; i++)
            for (long plane = 0; plane < PLANES; plane++)
                table[plane * PLANE + i] += plane;
        nodes_note();
    }
    for (long i = 0; i < COUNT; i++)
        CHECK_EQUAL(table[i], i + i / PLANE);
    free(table);
}

/* Runs of 0 to 39 pages are all zeros. */
static long value_in(long page, long round)
{
    return page % 50 < (page / 50 * 7 + round) % 40 ? 0 : page + round;
}

static void hand_on(long (*pages)[PAGE / sizeof(long)], long count, long round)
{
#pragma omp for
    for (long i = 0; i < count; i++) {
        long page = (i + round * (count / omp_get_num_threads())) % count;
        /* The first access is a write, so the page comes with its ownership. */
        CHECK_EQUAL(__atomic_exchange_n(&pages[page][1], value_in(page, round), __ATOMIC_RELAXED),
                    round ? value_in(page, round - 1) : 0);
    }
    if (round % 3 == 2)
        for (long page = 0; page < count; page++)
            CHECK_EQUAL(pages[page][1], value_in(page, round));
#pragma omp barrier
}

/* Pages go round the nodes, which reuse their frames. A fork makes some frames unfit for that. */
static void rotation(void)
{
    enum {
        COUNT = 1500
    };
    static _Alignas(PAGE) long pages[COUNT][PAGE / sizeof(long)];
    for (long round = 0; round < 12; round++) {
#pragma omp parallel
        {
            hand_on(pages, COUNT, round);
            nodes_note();
        }
        if (round == 7) {
            pid_t child = fork();
            if (child == 0)
                _exit(0);
            CHECK_EQUAL(waitpid(child, NULL, 0), child);
        }
    }
}

static void barriers(void)
{
#pragma omp parallel
    {
        for (int round = 0; round < 300; round++) {
#pragma omp barrier
        }
        nodes_note();
    }
}

static void endless(void)
{
#pragma omp parallel
    nodes_note();
    CHECK_EQUAL(__builtin_popcountll(nodes_seen), openpop_get_num_nodes());
    CHECK(puts("running") >= 0 && fflush(stdout) == 0);
    for (;;)
        barriers();
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {{"atomics", atomics},       {"interleaved", interleaved},
                                              {"straddling", straddling}, {"spinning", spinning},
                                              {"sweeps", sweeps},         {"barriers", barriers},
                                              {"rotation", rotation},     {"flags", flags},
                                              {"stamps", stamps},         {"endless", endless},
                                              {"lookups", lookups},       {0}};
    return nodes_main(arguments[1], cases);
}
