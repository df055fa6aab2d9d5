/* Seeded random dependence graphs against their serial order. Calls the ABI itself, to reach the kinds of
 * dependence that older compilers lack. With an argument, uses a destroyed depend object. */
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "support/check.h"

void GOMP_task(void (*body)(void *), void *data, void (*copy)(void *, void *), long size, long alignment,
               bool deferrable, unsigned flags, void **depend, int priority, void *event);
void GOMP_taskwait_depend(void **depend);

#define MAX_CELLS 600
#define MAX_USES 20
#define DEPEND_AND_PRIORITY 24

/* The first five are the ABI's numbers. */
enum kind {
    IN = 1,
    OUT,
    INOUT,
    MUTEX,
    SET,
    ALL
};

struct world {
    unsigned cell_count;
    _Atomic uint64_t cells[MAX_CELLS];
    _Atomic uint64_t reads; /* a sum over all that tasks saw */
};

struct step {
    struct world *world;
    uint64_t salt;
    unsigned count;
    struct use {
        uint16_t cell;
        uint16_t kind;
    } uses[MAX_USES];
};

static uint64_t mix(uint64_t value)
{
    value = value * UINT64_C(6364136223846793005) + 1;
    return value ^ value >> 29;
}

static uint64_t draw(uint64_t *state)
{
    *state = mix(*state);
    return *state >> 16;
}

static uint64_t load(_Atomic uint64_t *cell)
{
    return atomic_load_explicit(cell, memory_order_relaxed);
}

static void store(_Atomic uint64_t *cell, uint64_t value)
{
    atomic_store_explicit(cell, value, memory_order_relaxed);
}

/* Members of a set, and of a mutex, commute. Only those of a set may overlap. */
static void perform(void *data)
{
    const struct step *step = data;
    struct world *world = step->world;
    for (const struct use *use = step->uses; use < step->uses + step->count; use++) {
        _Atomic uint64_t *cell = &world->cells[use->cell];
        uint64_t value = load(cell);
        if (step->salt % 97 == 0)
            sched_yield();
        if (use->kind == IN)
            atomic_fetch_add_explicit(&world->reads, mix(load(cell) ^ step->salt), memory_order_relaxed);
        else if (use->kind == SET)
            atomic_fetch_add_explicit(cell, step->salt, memory_order_relaxed);
        else if (use->kind == MUTEX)
            store(cell, value + step->salt);
        else if (use->kind != ALL)
            store(cell, mix(value ^ step->salt));
        for (unsigned i = 0; use->kind == ALL && i < world->cell_count; i++)
            store(&world->cells[i], mix(load(&world->cells[i])));
    }
}

/* A cell may come twice in one step, with different kinds. */
static struct step invent(struct world *world, uint64_t *random)
{
    static const uint16_t kinds[] = {IN, IN, IN, IN, IN, SET, SET, SET, OUT, INOUT, MUTEX};
    struct step step = {.world = world, .salt = draw(random)};
    step.count = draw(random) % 50 == 0 ? MAX_USES : draw(random) % 4;
    for (unsigned i = 0; i < step.count; i++) {
        step.uses[i].cell = (uint16_t)(draw(random) % world->cell_count);
        step.uses[i].kind = draw(random) % 700 == 0 ? ALL : kinds[draw(random) % 11];
    }
    return step;
}

static void submit(struct step *step, uint64_t how)
{
    void *objects[MAX_USES][2];
    uintptr_t words[5 + MAX_USES] = {0, step->count};
    for (unsigned i = 0; i < step->count; i++) {
        bool all = step->uses[i].kind == ALL;
        objects[i][0] = all ? NULL : &step->world->cells[step->uses[i].cell];
        memcpy(&objects[i][1], &(uintptr_t){all ? OUT : step->uses[i].kind}, sizeof(uintptr_t));
        words[5 + i] = (uintptr_t)objects[i];
    }
    if (how == 0) {
        GOMP_taskwait_depend((void **)words);
        perform(step);
    } else {
        GOMP_task(perform, step, NULL, sizeof *step, _Alignof(struct step), how != 1, DEPEND_AND_PRIORITY,
                  (void **)words, how % 16 == 2, NULL);
    }
}

static void check_graph(uint64_t seed)
{
    static const unsigned cell_counts[] = {1, 5, 40, MAX_CELLS};
    struct world serial = {.cell_count = cell_counts[seed % 4]};
    struct world parallel = {.cell_count = serial.cell_count};
    uint64_t random = seed;
    uint64_t waits_once_in = seed % 3 ? 100000 : 64;
    for (int i = 0; i < 3000; i++) {
        struct step step = invent(&serial, &random);
        perform(&step);
        step.world = &parallel;
        submit(&step, draw(&random) % waits_once_in);
    }
#pragma omp taskwait
    uint64_t wrong = parallel.reads != serial.reads;
    for (unsigned i = 0; i < serial.cell_count; i++)
        wrong += parallel.cells[i] != serial.cells[i];
    if (wrong)
        (void)fprintf(stderr, "seed %llu\n", (unsigned long long)seed);
    CHECK_EQUAL(wrong, 0);
}

/* The forms that the compiler makes, on plain variables, so that a race detector sees any missing order. */
static void check_compiled_forms(void)
{
    long a = 1;
    long b[3] = {0};
    omp_depend_t object;
#pragma omp depobj(object) depend(inout : a)
    for (int round = 0; round < 500; round++) {
#pragma omp task shared(a) depend(depobj : object)
        a = a * 3 % 1000003;
        for (int i = 0; i < 6; i++) {
#pragma omp task shared(a, b) depend(in : a) depend(mutexinoutset : b[i % 3])
            b[i % 3] += a;
        }
#pragma omp task shared(a, b) depend(out : a) depend(iterator(i = 0 : 3), in : b[i])
        a += b[0] + b[1] - 2 * b[2];
    }
#pragma omp taskwait depend(in : a)
    long wanted = 1;
    for (int round = 0; round < 500; round++)
        wanted = wanted * 3 % 1000003;
    CHECK_EQUAL(a, wanted);
#pragma omp taskwait
}

/* Links two tasks that share no address. */
static void check_taskwait_nowait(void)
{
    void (*link)(void **) = (void (*)(void **))dlsym(RTLD_DEFAULT, "GOMP_taskwait_depend_nowait");
    int first = 0;
    int second = 0;
    CHECK(link);
#pragma omp task shared(first) depend(out : first)
    first = 7;
    link((void **)(uintptr_t[]){2, 1, (uintptr_t)&second, (uintptr_t)&first});
#pragma omp task shared(first, second) depend(inout : second)
    second = first;
#pragma omp taskwait
    CHECK_EQUAL(second, 7);
}

static void use_destroyed_object(void)
{
    omp_depend_t object;
#pragma omp depobj(object) depend(in : stderr)
#pragma omp depobj(object) destroy
#pragma omp taskwait depend(depobj : object)
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        use_destroyed_object();
#pragma omp parallel
    {
#pragma omp single
        for (uint64_t seed = 0; seed < 12; seed++)
            check_graph(seed);
#pragma omp single
        for (uint64_t seed = 12; seed < 24; seed++) {
#pragma omp task
            check_graph(seed);
        }
        check_compiled_forms();
        check_taskwait_nowait();
    }
    return 0;
}
