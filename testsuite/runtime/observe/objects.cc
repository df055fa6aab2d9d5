// Allocates through libstdc++, also on another node, and prints the addresses. Built without optimisation, so
// that the vector's block is many calls away.
#include <cstdint>
#include <cstdio>
#include <memory>
#include <omp.h>
#include <vector>

int main()
{
    std::unique_ptr<double[]> array(new double[1000]);
    std::vector<double> vector(1000), remote;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        remote.resize(1000);
    std::printf("array=%ju\nvector=%ju\nremote=%ju\n", reinterpret_cast<std::uintmax_t>(array.get()),
                reinterpret_cast<std::uintmax_t>(vector.data()),
                reinterpret_cast<std::uintmax_t>(remote.data()));
}
