/* Prints which workers play which members, and how many have ended, as their thread-local data shows it. One
 * case a run, named by the argument. After each step it waits for the ends that libgomp or libomp would
 * cause. */
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <thread>

#ifdef __clang__
constexpr bool POOLED = true;
#else
constexpr bool POOLED = false;
#endif

namespace
{

std::atomic<int> born, destroyed, keys_destroyed;
std::mutex gate;
pthread_key_t key;

struct Life {
    int serial = ++born;

    Life() noexcept
    {
        pthread_setspecific(key, this);
    }
    ~Life()
    {
        std::lock_guard<std::mutex> passing(gate);
        destroyed++;
    }
};

thread_local Life life;

/* The members take turns, so that new ones are numbered in order. */
void introduce()
{
#pragma omp for ordered schedule(static, 1)
    for (int member = 0; member < omp_get_num_threads(); member++) {
#pragma omp ordered
        printf("%d ", life.serial);
    }
}

void region(int size)
{
#pragma omp parallel num_threads(size)
    introduce();
}

/* If the workers never end, the test times out. */
void step(int ends, int pooled_ends = 0)
{
    static int expected;
    expected += POOLED ? pooled_ends : ends;
    while (destroyed < expected || keys_destroyed < expected)
        usleep(1000);
    printf("(%d ended)\n", destroyed.load());
}

void sizes()
{
    const int steps[][2] = {{4, 0}, {4, 0}, {2, 2}, {4, 0}, {1, 0}, {4, 0}, {6, 0}, {3, 3}};
    for (const auto &next : steps) {
        region(next[0]);
        step(next[1]);
    }
}

/* A destructor may need a lock that the primary thread holds. */
void locked()
{
    region(4);
    {
        std::lock_guard<std::mutex> closed(gate);
        region(2);
    }
    step(2);
}

void nested()
{
    omp_set_max_active_levels(2);
    for (int outer : {2, 2, 1, 1}) {
#pragma omp parallel num_threads(outer)
        if (omp_get_thread_num() == outer - 1)
            region(3);
        step(2);
    }
    region(2);
}

void owners()
{
    region(2);
    for (int owner = 0; owner < 3; owner++) {
        std::thread(region, 3).join();
        step(3, 1);
    }
    region(4);
}

void pauses()
{
    region(3);
    omp_pause_resource_all(omp_pause_soft);
    step(2);
    region(3);
    omp_pause_resource_all(omp_pause_hard);
    step(2, 2);
    region(3);
}

void league()
{
    region(3);
#pragma omp teams num_teams(2) thread_limit(3)
    region(3);
    region(3);
    step(0);
}

struct Farewell {
    ~Farewell()
    {
        puts("a worker ends");
    }
};

void leaving()
{
#pragma omp parallel num_threads(3)
    if (omp_get_thread_num() > 0) {
        static thread_local Farewell farewell;
    }
    puts("main ends");
}

} // namespace

int main(int, char **arguments)
{
    const struct {
        const char *name;
        void (*run)();
    } cases[] = {{"sizes", sizes},   {"locked", locked}, {"nested", nested},  {"owners", owners},
                 {"pauses", pauses}, {"league", league}, {"leaving", leaving}};
    pthread_key_create(&key, [](void *) { keys_destroyed++; });
    for (const auto &known : cases)
        if (strcmp(known.name, arguments[1]) == 0) {
            known.run();
            return 0;
        }
    return 1;
}
