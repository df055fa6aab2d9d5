// False sharing behind the C++ library: the allocation and the update are both made by code from its headers.
#include <atomic>
#include <omp.h>
#include <vector>

namespace tally
{
template <typename Count> struct Shared {
    alignas(4096) static std::atomic<Count> total;
};
template <typename Count> alignas(4096) std::atomic<Count> Shared<Count>::total;

template <typename Count> __attribute__((noinline)) void add(std::vector<std::atomic<Count>> &counts)
{
    std::atomic<Count> &own = counts[counts.size() / 2 + omp_get_thread_num()];
    for (int round = 0; round < 600; round++) {
        for (int i = 0; i < 2000; i++)
            own.fetch_add(1); /* @update */
#pragma omp barrier
        for (int i = 0; i < 2000; i++)
            Shared<Count>::total.fetch_add(1); /* @total */
#pragma omp barrier
    }
}
} // namespace tally

int main()
{
    std::vector<std::atomic<long>> counts(4096); /* @vector */
#pragma omp parallel num_threads(2)
    tally::add(counts);
}
