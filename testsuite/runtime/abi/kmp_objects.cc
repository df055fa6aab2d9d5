/* Every private copy of a C++ object is constructed and destroyed once. Any team size. */
#include <atomic>
#include <omp.h>
#include <thread>

#include "support/check.h"

static std::atomic<int> alive;

struct counted {
    const counted *self = this;
    long value = 0;
    counted() noexcept
    {
        alive++;
    }
    counted(const counted &other) : value(other.value)
    {
        alive++;
    }
    counted &operator=(const counted &other)
    {
        if (this != &other)
            value = other.value;
        return *this;
    }
    ~counted()
    {
        CHECK(self == this);
        self = nullptr;
        alive--;
    }
};

#pragma omp declare reduction(add:counted : omp_out.value += omp_in.value)

static counted kept;
#pragma omp threadprivate(kept)

static void tasks(bool deferred)
{
    counted given, sum, last;
    given.value = 2;
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup task_reduction(add : sum)
        for (int i = 0; i < 50; i++) {
#pragma omp task firstprivate(given) in_reduction(add : sum) if (deferred)
            sum.value += given.value++;
        }
#pragma omp taskloop firstprivate(given) lastprivate(last) num_tasks(7) if (deferred)
        for (int i = 0; i < 50; i++)
            last.value = i + given.value;
#pragma omp taskgroup
        for (int i = 0; i < 50; i++) {
#pragma omp task firstprivate(given)
            {
                CHECK_EQUAL(given.value, 2);
#pragma omp cancel taskgroup
            }
        }
    }
    CHECK_EQUAL(sum.value, 100);
    CHECK_EQUAL(last.value, 51);
#pragma omp parallel for reduction(add : sum)
    for (int i = 0; i < 50; i++)
        sum.value++;
    CHECK_EQUAL(sum.value, 150);
}

int main()
{
    kept.value = 3;
    int before = alive;
    tasks(true);
    tasks(false);
    CHECK_EQUAL(alive, before);

    std::thread([&] {
        CHECK_EQUAL(kept.value, 0);
        CHECK_EQUAL(alive, before + 1);
    }).join();
    CHECK_EQUAL(alive, before);
#pragma omp parallel num_threads(3) copyin(kept)
    CHECK(kept.self == &kept && kept.value == 3);
    CHECK_EQUAL(alive, before + 2);
    return 0;
}
