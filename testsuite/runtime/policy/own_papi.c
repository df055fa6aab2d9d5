/* A program that counts with PAPI itself, around a HetProbe loop and inside it, and shuts PAPI down between
 * rounds. The loop's pages never settle. */
#include <omp.h>
#include <papi.h>

#include "support/await.h"
#include "support/check.h"

#define ROUNDS 4
#define COUNT 200

static void count_a_round(int round)
{
    static _Atomic long total;
    int set = PAPI_NULL;
    long long ns = 0;
    CHECK_EQUAL(PAPI_is_initialized(), PAPI_NOT_INITED);
    CHECK_EQUAL(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    CHECK_EQUAL(PAPI_create_eventset(&set), PAPI_OK);
    if (PAPI_add_named_event(set, "perf::TASK-CLOCK") != PAPI_OK)
        exit(77);
    CHECK_EQUAL(PAPI_start(set), PAPI_OK);
    atomic_int begun = 0;
    int has_begun = 0;
#pragma omp parallel for schedule(runtime) firstprivate(has_begun)
    for (int i = 0; i < COUNT; i++) {
        /* So that no thread takes a late one's probe. */
        if (!has_begun++ && round == 0) {
            begun++;
            await_count(&begun, omp_get_num_threads());
        }
        total++;
        if (i == 0 && omp_get_thread_num() == 0) {
            CHECK_EQUAL(PAPI_stop(set, &ns), PAPI_OK);
            CHECK_EQUAL(PAPI_start(set), PAPI_OK);
        }
    }
    CHECK_EQUAL(PAPI_stop(set, &ns), PAPI_OK);
    CHECK(ns > 0);
    CHECK_EQUAL(PAPI_cleanup_eventset(set), PAPI_OK);
    CHECK_EQUAL(PAPI_destroy_eventset(&set), PAPI_OK);
    PAPI_shutdown();
}

int main(void)
{
    for (int round = 0; round < ROUNDS; round++)
        count_a_round(round);
    return 0;
}
