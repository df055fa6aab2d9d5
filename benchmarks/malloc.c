/* One allocation workload on the process's malloc. Prints its seconds and peak resident KiB. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum {
    PAGE = 4096,
    BATCHES = 8,
    MOST_IN_BATCH = 4096,
};

/* Sizes from `least` to `most`, with `live` blocks at a time, for `steps` allocations. */
struct workload {
    const char *name;
    void (*run)(const struct workload *);
    size_t least, most, live, steps;
};

static size_t random_below(size_t bound)
{
    static _Thread_local uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)((state >> 32) * bound >> 32);
}

static void *checked(void *block)
{
    if (!block) {
        perror("malloc");
        exit(EXIT_FAILURE);
    }
    return block;
}

static char *touched_block(const struct workload *load)
{
    size_t size = load->least + random_below(load->most - load->least + 1);
    char *block = checked(malloc(size));
    for (size_t offset = 0; offset < size; offset += PAGE)
        block[offset] = 1;
    block[size - 1] = 1;
    return block;
}

/* Replaces blocks at random. */
static void churn(const struct workload *load)
{
    char **blocks = checked(calloc(load->live, sizeof *blocks));
    for (size_t step = 0; step < load->steps; step++) {
        char **slot = &blocks[random_below(load->live)];
        free(*slot);
        *slot = touched_block(load);
    }
    for (size_t i = 0; i < load->live; i++)
        free(blocks[i]);
    free(blocks);
}

static void *churn_thread(void *load)
{
    churn(load);
    return NULL;
}

static void churn_on_two_threads(const struct workload *load)
{
    pthread_t other;
    if (pthread_create(&other, NULL, churn_thread, (void *)load) != 0)
        abort();
    churn(load);
    pthread_join(other, NULL);
}

/* Allocates all the blocks, then frees them all. */
static void waves(const struct workload *load)
{
    char **blocks = checked(calloc(load->live, sizeof *blocks));
    for (size_t step = 0; step < load->steps; step += load->live) {
        for (size_t i = 0; i < load->live; i++)
            blocks[i] = touched_block(load);
        for (size_t i = 0; i < load->live; i++)
            free(blocks[i]);
    }
    free(blocks);
}

/* Grows a buffer by halves. */
static void growth(const struct workload *load)
{
    for (size_t step = 0; step < load->steps; step++) {
        char *buffer = NULL;
        for (size_t old = 0, size = load->least; size <= load->most; old = size, size += size / 2) {
            buffer = checked(realloc(buffer, size));
            memset(buffer + old, 1, size - old);
        }
        free(buffer);
    }
}

static char *batches[BATCHES][MOST_IN_BATCH];
static sem_t filled, emptied;

static void *consume(void *argument)
{
    const struct workload *load = argument;
    size_t count = load->live / BATCHES;
    for (size_t batch = 0; batch < load->steps / count; batch++) {
        sem_wait(&filled);
        for (size_t i = 0; i < count; i++)
            free(batches[batch % BATCHES][i]);
        sem_post(&emptied);
    }
    return NULL;
}

/* One thread allocates and another frees. That starts on a full queue, so the peak does not depend on a race.
 */
static void handover(const struct workload *load)
{
    sem_init(&filled, 0, 0);
    sem_init(&emptied, 0, BATCHES);
    pthread_t consumer = pthread_self();
    size_t count = load->live / BATCHES;
    for (size_t batch = 0; batch < load->steps / count; batch++) {
        sem_wait(&emptied);
        for (size_t i = 0; i < count; i++)
            batches[batch % BATCHES][i] = touched_block(load);
        sem_post(&filled);
        if (batch == BATCHES - 1 && pthread_create(&consumer, NULL, consume, (void *)load) != 0)
            abort();
    }
    pthread_join(consumer, NULL);
}

static const struct workload workloads[] = {
    {"small-pairs", churn, 64, 64, 1, 20000000},
    {"small-churn", churn, 8, 512, 1000, 10000000},
    {"small-many", churn, 8, 512, 200000, 2000000},
    {"small-waves", waves, 8, 128, 500000, 5000000},
    {"small-threads", churn_on_two_threads, 8, 512, 20000, 5000000},
    {"medium-churn", churn, 1024, 32768, 2000, 1000000},
    {"large-pairs", churn, 65536, 65536, 1, 3000000},
    {"large-churn", churn, 32768, 2 << 20, 100, 50000},
    {"large-waves", waves, 1 << 20, 8 << 20, 16, 320},
    {"huge-pairs", churn, 64 << 20, 64 << 20, 1, 4},
    {"growth", growth, 16, 100 << 20, 1, 3},
    {"regrowth", growth, 16, 4 << 20, 1, 500},
    {"remote-small", handover, 8, 512, 32768, 3000000},
    {"remote-large", handover, 32768, 512 << 10, 128, 20000},
};

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof workloads / sizeof workloads[0]; i++) {
        if (argc < 2) {
            puts(workloads[i].name);
        } else if (strcmp(argv[1], workloads[i].name) == 0) {
            double start = seconds();
            workloads[i].run(&workloads[i]);
            struct rusage usage;
            getrusage(RUSAGE_SELF, &usage);
            printf("%.6f %ld\n", seconds() - start, usage.ru_maxrss);
            return EXIT_SUCCESS;
        }
    }
    if (argc < 2)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "malloc: no workload is named '%s'; run without arguments for the list\n", argv[1]);
    return EXIT_FAILURE;
}
