/* The lock routines, in their current versions and in those from before OpenMP 3.0. */
#include "support/check.h"

#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define THREADS 5
#define ROUNDS 4000

struct routines {
    void (*init)(void *);
    void (*set)(void *);
    int (*test)(void *);
    void (*unset)(void *);
    void (*destroy)(void *);
};

static void *find(const char *verb, const char *noun, const char *version)
{
    char name[64];
    (void)snprintf(name, sizeof name, "omp_%s_%s", verb, noun);
    void *routine = dlvsym(RTLD_DEFAULT, name, version);
    CHECK(routine);
    return routine;
}

static void excludes(const struct routines *routines, void *lock, int depth)
{
    long total = 0;
#pragma omp parallel num_threads(THREADS)
    for (int round = 0; round < ROUNDS; round++) {
        while (round % 8 == 1 && !routines->test(lock))
            sched_yield();
        for (int held = round % 8 == 1; held < depth; held++)
            routines->set(lock);
        long seen = total;
        /* Long enough for the waiters to fall asleep. */
        if (round % 2000 == 0)
            usleep(3000);
        total = seen + 1;
        for (int held = 0; held < depth; held++)
            routines->unset(lock);
    }
    CHECK_EQUAL(total, THREADS * ROUNDS);
}

static void has_an_owner(const struct routines *routines, void *lock, int nests, int owned_by_thread)
{
    CHECK_EQUAL(routines->test(lock), 1);
    CHECK_EQUAL(routines->test(lock), nests ? 2 : 0);
#pragma omp parallel num_threads(2)
    {
        int depth = routines->test(lock);
        CHECK_EQUAL(depth, nests && owned_by_thread && omp_get_thread_num() == 0 ? 3 : 0);
        if (depth)
            routines->unset(lock);
    }
    for (int held = 0; held <= nests; held++)
        routines->unset(lock);
}

static void check_lock(const char *noun, const char *version, size_t room)
{
    struct routines routines = {find("init", noun, version), find("set", noun, version),
                                find("test", noun, version), find("unset", noun, version),
                                find("destroy", noun, version)};
    int nests = strncmp(noun, "nest", 4) == 0;
    _Alignas(omp_nest_lock_t) unsigned char lock[32];
    memset(lock, 0xa5, sizeof lock);
    routines.init(lock);
    has_an_owner(&routines, lock, nests, strcmp(version, "OMP_1.0") == 0);
    excludes(&routines, lock, nests ? 3 : 1);
    routines.destroy(lock);
    for (size_t i = room; i < sizeof lock; i++)
        CHECK_EQUAL(lock[i], 0xa5);
}

/* The argument is the room that a C nest lock may take. */
int main(int count, char **arguments)
{
    CHECK_EQUAL(count, 2);
    check_lock("lock", "OMP_3.0", 4);
    check_lock("lock_", "OMP_3.0", 4);
    check_lock("nest_lock", "OMP_3.0", strtoul(arguments[1], NULL, 10));
    check_lock("nest_lock_", "OMP_3.0", 8);
    check_lock("lock", "OMP_1.0", 4);
    check_lock("lock_", "OMP_1.0", 4);
    check_lock("nest_lock", "OMP_1.0", 8);
    check_lock("nest_lock_", "OMP_1.0", 8);
    return 0;
}
