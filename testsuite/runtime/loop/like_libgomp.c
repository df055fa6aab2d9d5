/* Our chunks are those of the system's libgomp, which this test runs on, and of the code that GCC inlines. */
#include <omp.h>

#include "runtime/loop/chunks.h"
#include "support/unit.h"

#define ROUNDS 60
#define MAX_COUNT 500

bool GOMP_loop_guided_start(long start, long end, long stride, long chunk, long *first, long *last);
bool GOMP_loop_guided_next(long *first, long *last);
void GOMP_loop_end_nowait(void);

struct shape {
    int count;
    int threads;
    int chunk;
};

static struct shape random_shape(uint64_t *seed)
{
    return (struct shape){(int)(unit_random(seed) % MAX_COUNT), (int)(1 + unit_random(seed) % 7),
                          (int)(1 + unit_random(seed) % 9)};
}

static void static_owners_match(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct shape shape = random_shape(&seed);
        int blocked[MAX_COUNT];
        int chunked[MAX_COUNT];
#pragma omp parallel num_threads(shape.threads)
        {
#pragma omp for schedule(static) nowait
            for (int i = 0; i < shape.count; i++)
                blocked[i] = omp_get_thread_num();
#pragma omp for schedule(static, shape.chunk) nowait
            for (int i = 0; i < shape.count; i++)
                chunked[i] = omp_get_thread_num();
        }
        for (int t = 0; t < shape.threads; t++) {
            struct loop_range range = loop_static_block(shape.count, shape.threads, t);
            for (uint64_t i = range.begin; i < range.end; i++)
                assert_int_equal(blocked[i], t);
            for (uint64_t k = 0; loop_static_chunk(shape.count, shape.chunk, shape.threads, t, k, &range);
                 k++)
                for (uint64_t i = range.begin; i < range.end; i++)
                    assert_int_equal(chunked[i], t);
        }
    }
}

static void guided_chunks_match(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct shape shape = random_shape(&seed);
        long ends[MAX_COUNT] = {0};
#pragma omp parallel num_threads(shape.threads)
        {
            long first;
            long last;
            for (bool more = GOMP_loop_guided_start(0, shape.count, 1, shape.chunk, &first, &last); more;
                 more = GOMP_loop_guided_next(&first, &last))
                ends[first] = last;
            GOMP_loop_end_nowait();
        }
        struct loop_guided_cursor cursor = {0};
        struct loop_range range;
        for (uint64_t k = 0; loop_guided_chunk(&cursor, shape.count, shape.chunk, shape.threads, k, &range);
             k++)
            assert_int_equal(ends[range.begin], range.end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(static_owners_match),
        cmocka_unit_test(guided_chunks_match),
    };
    omp_set_dynamic(0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
