/* `openpop-fabric`: the companion (node/linux/companion.h) through which a node uses the verbs libraries. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/arch/syscall.h"
#include "tools/fabric/agree.h"
#include "tools/fabric/queues.h"

/* How long a job that could use TCP waits for RDMA. */
#define AUTO_CONNECT_MS 10000
/* Far more than the channels' caches and pinned regions take. */
#define SPARE_HEAP (1 << 20)
#define THREAD_STACK (256 << 10)

static enum job_fabric_outcome connect_nodes(const struct job_launch *job, struct job_fabric_text *why)
{
    unsigned connect_ms = job->transport == JOB_TRANSPORT_RDMA ? job->fabric.timeout_ms : AUTO_CONNECT_MS;
    struct fabric_party party = {.shape = {job->node, job->node_count, job->shard_count},
                                 .sockets = job->sockets,
                                 .interface = *job->fabric.interface ? job->fabric.interface : NULL,
                                 .answer_ms = job->fabric.timeout_ms + connect_ms,
                                 .connect_ms = connect_ms};
    struct rlimit limit = {0};
    bool is_raised = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                     setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    enum job_fabric_outcome outcome = fabric_agree(&party, why);
    if (is_raised)
        (void)setrlimit(RLIMIT_MEMLOCK, &limit);
    /* From now on the heap must not grow, and the environment lies in shared memory. */
    void *volatile spare = malloc(SPARE_HEAP);
    free(spare);
    clearenv();
    return outcome;
}

static void *never_run(void *unused)
{
    return unused;
}

static void make_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    for (int channel = 0; channel < JOB_MAX_SHARDS; channel++)
        pthread_create(&(pthread_t){0}, &attributes, never_run, NULL);
}

int main(void)
{
    static const struct job_fabric fabric = {.connect = connect_nodes,
                                             .rings = fabric_queues_rings,
                                             .descriptor = fabric_queues_descriptor,
                                             .rearm = fabric_queues_rearm,
                                             .poll = fabric_queues_poll,
                                             .post = fabric_queues_post,
                                             .pin = fabric_queues_pin,
                                             .unpin = fabric_queues_unpin};
    /* One heap, which keeps what is freed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 2 * SPARE_HEAP);
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    make_threads();
    /* The libraries print warnings, and the standard error is the program's. */
    FILE *errors = stderr;
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    if (stderr && setvbuf(stderr, NULL, _IONBF, 0) == 0)
        syscall(ARCH_TRAP_NUMBER, &fabric);
    (void)fputs("openpop: " JOB_LAUNCH_FABRIC_PROGRAM " is for a job to load: use openpop run\n", errors);
    return JOB_LAUNCH_FAILURE;
}
