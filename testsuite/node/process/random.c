/* random SEED: a race-free program that the seed makes up. It prints the same on any runtime that gives it a
 * team of the same size. In a job it also moves threads at barriers. */
#include "support/random.h"
#include "support/nodes.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>

enum {
    ARRAYS = 4,
    LONGEST = 6000,
    REGIONS = 3,
    STEPS = 5,
    MOST_THREADS = 64,
    BINS = 7
};

/* The same on every thread. A step reads `from` and writes `to`. */
struct step {
    uint64_t *from, *to;
    long count, stride, chunk;
    uint64_t salt;
};

static uint64_t static_array[LONGEST], total, bins[BINS], *blocks[MOST_THREADS];
static uint64_t private_sum;
#pragma omp threadprivate(private_sum)
static omp_lock_t lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static uint64_t value(const struct step *step, long i)
{
    uint64_t state = step->from[i * step->stride % step->count] + step->salt;
    return unit_random(&state);
}

static void static_loop(const struct step *step)
{
#pragma omp for schedule(static, step->chunk)
    for (long i = 0; i < step->count; i++) {
        step->to[i] += value(step, i);
        private_sum += step->to[i];
    }
}

static void falling_dynamic_loop(const struct step *step)
{
#pragma omp for schedule(dynamic, step->chunk)
    for (long i = step->count - 1; i >= 0; i--)
        step->to[i] ^= value(step, i);
}

static void loops_without_waiting(const struct step *step)
{
#pragma omp for schedule(guided) nowait
    for (long i = 0; i < step->count / 2; i++)
        step->to[i] -= value(step, i);
#pragma omp for schedule(runtime)
    for (long i = step->count / 2; i < step->count; i++)
        step->to[i] += value(step, i);
}

static void reductions(const struct step *step)
{
#pragma omp for reduction(+ : total) reduction(^ : bins)
    for (long i = 0; i < step->count; i++) {
        total += value(step, i);
        bins[i % BINS] ^= step->from[i];
    }
}

/* The job learns that a phase ends with an update, and now and then it does not. */
static void repeated_reductions(const struct step *step)
{
    uint64_t state = step->salt;
    for (long round = 0; round < 8; round++) {
        uint64_t choice = unit_random(&state) % 8;
        if (choice == 0) {
#pragma omp atomic
            bins[0] += value(step, round);
            for (long i = 0; i < step->count; i++)
                private_sum += value(step, i);
        }
        if (choice != 1) {
#pragma omp for reduction(+ : total) nowait
            for (long i = 0; i < 32; i++)
                total += value(step, i + round);
        }
#pragma omp barrier
        private_sum += total;
#pragma omp barrier
    }
}

static void exclusion(const struct step *step)
{
#pragma omp for schedule(static, 1)
    for (long i = 0; i < 24; i++) {
        uint64_t addend = value(step, i);
        if (i % 4 == 0) {
#pragma omp critical
            step->to[0] += addend;
        } else if (i % 4 == 1) {
#pragma omp atomic
            step->to[1] += addend;
        } else if (i % 4 == 2) {
            omp_set_lock(&lock);
            step->to[2] += addend;
            omp_unset_lock(&lock);
        } else {
            pthread_mutex_lock(&mutex);
            step->to[3] += addend;
            pthread_mutex_unlock(&mutex);
        }
    }
}

static void ordered_output(const struct step *step)
{
#pragma omp for ordered schedule(static, 2)
    for (long i = 0; i < 10; i++) {
#pragma omp ordered
        {
            total = total * 31 + value(step, i);
            printf("%lx\n", total);
            if (i % 3 == 0)
                (void)fflush(stdout);
        }
    }
}

static void doacross(const struct step *step)
{
#pragma omp for ordered(1) schedule(static, 4)
    for (long i = 1; i < 30; i++) {
#pragma omp ordered depend(sink : i - 1)
        step->to[i] = step->to[i - 1] * 3 + value(step, i);
#pragma omp ordered depend(source)
    }
}

static void single_and_sections(const struct step *step)
{
    uint64_t told = 0;
#pragma omp single copyprivate(told)
    told = value(step, 1);
    private_sum += told;
#pragma omp sections
    {
#pragma omp section
        memcpy(step->to, step->from + step->count / 2, (size_t)step->count / 2 * sizeof *step->to);
#pragma omp section
        step->to[step->count - 1] = told;
    }
}

static void tasks(const struct step *step)
{
#pragma omp single
    for (long i = 0; i < 24; i++) {
        long here = i % 6 * step->count / 6, there = i % 5 * step->count / 6;
        there = there == here ? step->count - 1 : there;
#pragma omp task depend(inout : step->to[here]) depend(in : step->to[there])
        step->to[here] = step->to[here] * 5 + step->to[there] + value(step, i);
    }
}

/* Each thread's block is read and freed by its neighbour. */
static void allocation(const struct step *step)
{
    int self = omp_get_thread_num(), next = (self + 1) % omp_get_num_threads();
    size_t count = (size_t)(step->count * step->chunk / 8 + 1), size = count * sizeof **blocks;
    bool mapped = step->salt % 2;
    blocks[self] = mapped ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                          : calloc(1, size);
    for (size_t i = 0; i < count; i += 97)
        blocks[self][i] += value(step, (long)i + self);
#pragma omp barrier
    for (size_t i = 0; i < count; i++)
        private_sum += blocks[next][i];
    if (mapped)
        munmap(blocks[next], size);
    else
        free(blocks[next]);
#pragma omp barrier
}

static void nested(const struct step *step)
{
#pragma omp for
    for (long part = 0; part < 4; part++)
#pragma omp parallel for num_threads(2)
        for (long i = part * step->count / 4; i < (part + 1) * step->count / 4; i++)
            step->to[i] += value(step, i);
}

static void move(const struct step *step)
{
    uint64_t state = step->salt + (uint64_t)omp_get_thread_num();
    if (openpop_move_to_domain && omp_get_thread_num())
        openpop_move_to_domain((int)(unit_random(&state) % (uint64_t)openpop_get_num_domains()));
#pragma omp barrier
}

static void run_steps(uint64_t *const arrays[ARRAYS], uint64_t random)
{
    static void (*const kinds[])(const struct step *) = {static_loop,
                                                         falling_dynamic_loop,
                                                         loops_without_waiting,
                                                         reductions,
                                                         repeated_reductions,
                                                         exclusion,
                                                         ordered_output,
                                                         doacross,
                                                         single_and_sections,
                                                         tasks,
                                                         allocation,
                                                         nested,
                                                         move};
    for (int i = 0; i < STEPS; i++) {
        uint64_t from = unit_random(&random) % ARRAYS,
                 to = (from + 1 + unit_random(&random) % (ARRAYS - 1)) % ARRAYS;
        struct step step = {.from = arrays[from], .to = arrays[to]};
        step.count = 32 + (long)(unit_random(&random) % (LONGEST - 32));
        step.stride = 1 + (long)(unit_random(&random) % 700);
        step.chunk = 16 + (long)(unit_random(&random) % 500);
        step.salt = unit_random(&random);
        kinds[unit_random(&random) % (sizeof kinds / sizeof *kinds)](&step);
    }
}

int main(int count, char **arguments)
{
    CHECK(count == 2 && omp_get_max_threads() <= MOST_THREADS);
    uint64_t random = strtoull(arguments[1], NULL, 10), on_stack[LONGEST] = {0};
    uint64_t *arrays[ARRAYS] = {static_array, on_stack, calloc(LONGEST, sizeof(uint64_t)),
                                calloc(LONGEST, sizeof(uint64_t))};
    omp_init_lock(&lock);
    omp_set_max_active_levels(2);
    for (int region = 0; region < REGIONS; region++) {
        uint64_t seed = unit_random(&random), sum = 0;
#pragma omp parallel reduction(+ : sum)
        {
            run_steps(arrays, seed);
            sum += private_sum * (uint64_t)(omp_get_thread_num() + 1);
        }
        for (long i = 0; i < (long)ARRAYS * LONGEST; i++)
            sum = sum * 3 + arrays[i % ARRAYS][i / ARRAYS] + bins[i % BINS];
        printf("%lx %lx\n", sum, total);
    }
    free(arrays[2]);
    free(arrays[3]);
    return 0;
}
