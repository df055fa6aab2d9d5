// Constructs whose data are C++ objects: their copies, reductions and destructors cross nodes.
#include <omp.h>

#include <atomic>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/check.h"

namespace
{

constexpr int COUNT = 60;

constexpr char TEXT[] = "long enough for a string to keep it in the heap";

struct Counted {
    static inline std::atomic<int> alive;
    std::string text = TEXT;

    Counted()
    {
        alive++;
    }
    Counted(const Counted &other) : text(other.text)
    {
        alive++;
    }
    Counted &operator=(const Counted &) = default;
    ~Counted()
    {
        alive--;
    }
};

extern std::string own;
#pragma omp threadprivate(own)
std::string own;

#pragma omp declare reduction(join : std::vector<int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

void copies()
{
    Counted given, last;
    // GCC constructs a thread's copy on its first use, even after copyin has assigned it.
#pragma omp parallel
    own.clear();
    own = TEXT;
#pragma omp parallel copyin(own) firstprivate(given)
    {
        CHECK(own == TEXT && given.text == TEXT);
        std::string told;
#pragma omp single copyprivate(told)
        told = std::string(TEXT) + "told";
        CHECK(told == std::string(TEXT) + "told");
#pragma omp for lastprivate(last)
        for (int i = 0; i < COUNT; i++)
            last.text = TEXT + std::to_string(i);
    }
    CHECK(last.text == TEXT + std::to_string(COUNT - 1));
}

void containers()
{
    std::vector<int> numbers(COUNT), joined, in_order, guarded;
    std::iota(numbers.begin(), numbers.end(), 0);
#pragma omp parallel for ordered reduction(join : joined) schedule(static, 2)
    for (auto number = numbers.begin(); number < numbers.end(); ++number) {
        joined.push_back(*number);
#pragma omp critical
        guarded.push_back(*number);
#pragma omp ordered
        in_order.push_back(*number);
    }
    CHECK(in_order == numbers && joined.size() == COUNT && guarded.size() == COUNT);
    CHECK_EQUAL(std::accumulate(joined.begin(), joined.end(), 0), COUNT * (COUNT - 1) / 2);
}

void tasks()
{
    std::vector<int> caught;
#pragma omp parallel for reduction(task, join : caught)
    for (int i = 0; i < COUNT; i++) {
        Counted argument;
#pragma omp task firstprivate(argument) in_reduction(join : caught)
        try {
            throw std::runtime_error(argument.text);
        } catch (const std::runtime_error &error) {
            CHECK(error.what() == std::string(TEXT));
            caught.push_back(i);
        }
    }
    CHECK_EQUAL(std::accumulate(caught.begin(), caught.end(), 0), COUNT * (COUNT - 1) / 2);
}

void cancellation()
{
#pragma omp parallel
    {
        Counted local;
#pragma omp cancel parallel if (omp_get_thread_num() == omp_get_num_threads() - 1)
#pragma omp barrier
        CHECK(false);
    }
}

} // namespace

int main()
{
    for (auto run : {copies, containers, tasks, cancellation}) {
        run();
        CHECK_EQUAL(Counted::alive.load(), 0);
    }
    return 0;
}
