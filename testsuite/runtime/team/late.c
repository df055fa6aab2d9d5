/* Loads the runtime, named by the argument, when threads already run, and closes it while its workers live.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/check.h"

static pthread_barrier_t loaded;
static void (*parallel)(void (*)(void *), void *, unsigned, unsigned);
static int (*thread_number)(void);

static void add_number(void *sum)
{
    atomic_fetch_add((atomic_int *)sum, 1 + thread_number());
}

static void *use_runtime(void *unused)
{
    atomic_int sum = 0;
    pthread_barrier_wait(&loaded);
    parallel(add_number, &sum, 3, 0);
    CHECK_EQUAL(sum, 6);
    pthread_barrier_wait(&loaded);
    pthread_barrier_wait(&loaded);
    return unused;
}

int main(int count, char **arguments)
{
    CHECK_EQUAL(count, 2);
    pthread_barrier_init(&loaded, NULL, 2);
    for (int round = 0; round < 3; round++) {
        pthread_t early;
        CHECK_EQUAL(pthread_create(&early, NULL, use_runtime, NULL), 0);
        void *library = dlopen(arguments[1], RTLD_NOW);
        CHECK(library);
        parallel = dlsym(library, "GOMP_parallel");
        thread_number = dlsym(library, "omp_get_thread_num");
        pthread_barrier_wait(&loaded);
        pthread_barrier_wait(&loaded);
        CHECK_EQUAL(dlclose(library), 0);
        /* The thread's destructors run after the close. */
        pthread_barrier_wait(&loaded);
        CHECK_EQUAL(pthread_join(early, NULL), 0);
    }
    return 0;
}
