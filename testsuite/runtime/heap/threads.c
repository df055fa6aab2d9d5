/* Blocks that change threads, threads that end, and fork. */
#include "runtime/heap/arena.h"
#include "runtime/heap/patterns.h"

#include <pthread.h>
#include <sys/wait.h>

enum {
    THREADS = 4
};

static struct slot {
    pthread_mutex_t lock;
    struct held held;
} slots[512];

static atomic_bool stop;

static void on_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

static void trade(uint64_t seed, int steps)
{
    heap_set_domain((unsigned)(seed % 3), -1);
    for (int step = 0; step < steps; step++) {
        struct slot *slot = &slots[unit_random(&seed) % BASE_COUNT(slots)];
        /* After a fork, a slot may be locked for good. */
        if (pthread_mutex_trylock(&slot->lock) != 0)
            continue;
        random_step(&slot->held, &seed);
        pthread_mutex_unlock(&slot->lock);
        if (step % 5000 == 0)
            heap_trim();
    }
}

static void *trade_briefly(void *seed)
{
    trade((uintptr_t)seed, 3000);
    return NULL;
}

static void *trade_until_stopped(void *seed)
{
    for (uintptr_t round = 0; !stop; round++)
        trade((uintptr_t)seed + round * THREADS, 200);
    return NULL;
}

static void release_slots(void)
{
    for (size_t i = 0; i < BASE_COUNT(slots); i++)
        release(&slots[i].held);
}

static void threads_come_and_go_while_they_trade_blocks(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (uintptr_t turn = 0; turn < 11 * THREADS; turn++) {
        if (turn >= THREADS)
            pthread_join(threads[turn % THREADS], NULL);
        if (turn < 10 * THREADS)
            assert_int_equal(pthread_create(&threads[turn % THREADS], NULL, trade_briefly, (void *)turn), 0);
    }
    release_slots();
}

static void a_child_allocates_whatever_the_other_threads_were_doing(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, trade_until_stopped, (void *)i), 0);
    for (uint64_t seed = 0; seed < 20; seed++) {
        pid_t child = fork();
        if (child == 0) {
            trade(seed, 500);
            _exit(0);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    stop = true;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    release_slots();
}

static pthread_key_t late_key;

/* Asks to be called again, so that it also runs after the heap's own destructor. */
static void allocate_while_exiting(void *block)
{
    heap_free(block);
    static _Thread_local int calls;
    if (++calls < 3)
        pthread_setspecific(late_key, heap_alloc(100));
}

static void *note_arena(void *arena)
{
    heap_set_domain(7, -1);
    void *block = heap_alloc(100);
    *(struct heap_arena **)arena = heap_map_find(block)->arena;
    pthread_setspecific(late_key, block);
    return NULL;
}

static void a_new_thread_takes_over_an_ended_threads_arena(void **state)
{
    (void)state;
    assert_int_equal(pthread_key_create(&late_key, allocate_while_exiting), 0);
    struct heap_arena *first = NULL;
    on_thread(note_arena, &first);
    for (int i = 0; i < 20; i++) {
        struct heap_arena *next = NULL;
        on_thread(note_arena, &next);
        assert_ptr_equal(next, first);
    }
    heap_trim();
    assert_int_equal(first->pages.mapped_pages, 0);
}

static void *batch[2000];

static void *fill_batch(void *domain)
{
    heap_set_domain((unsigned)(uintptr_t)domain, -1);
    for (size_t i = 0; i < BASE_COUNT(batch); i++)
        batch[i] = heap_alloc(i % 100 ? 200 : 20000);
    return NULL;
}

static void *free_batch(void *unused)
{
    for (size_t i = 0; i < BASE_COUNT(batch); i++)
        heap_free(batch[i]);
    return unused;
}

static void what_other_threads_free_is_used_again(void **state)
{
    (void)state;
    size_t first_peak = 0;
    for (int round = 0; round < 50; round++) {
        fill_batch((void *)8);
        size_t peak = heap_map_find(batch[0])->arena->pages.retention.peak;
        first_peak = first_peak ? first_peak : peak;
        assert_in_range(peak, 1, first_peak + first_peak / 4);
        on_thread(free_batch, NULL);
    }
}

static void blocks_outlive_their_thread_and_then_go_back(void **state)
{
    (void)state;
    on_thread(fill_batch, (void *)9);
    const struct heap_arena *arena = heap_map_find(batch[0])->arena;
    assert_true(arena->pages.retention.used > 100);
    on_thread(free_batch, NULL);
    assert_int_equal(arena->pages.retention.used, 0);
}

int main(void)
{
    for (size_t i = 0; i < BASE_COUNT(slots); i++)
        pthread_mutex_init(&slots[i].lock, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_come_and_go_while_they_trade_blocks),
        cmocka_unit_test(a_child_allocates_whatever_the_other_threads_were_doing),
        cmocka_unit_test(a_new_thread_takes_over_an_ended_threads_arena),
        cmocka_unit_test(what_other_threads_free_is_used_again),
        cmocka_unit_test(blocks_outlive_their_thread_and_then_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
