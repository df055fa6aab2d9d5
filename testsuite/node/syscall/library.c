/* A shared library with data, TLS and OpenMP code. It is linked to a program, and a copy is opened by it. */
#include <omp.h>
#include <openpop.h>

#include "library.h"

#pragma weak openpop_get_node_num

static __thread long own = 7;
static long total;

static long *own_word(void)
{
    return &own;
}

static int add_up(int count)
{
    int last_node = 0;
#pragma omp parallel for num_threads(3) reduction(+ : total) reduction(max : last_node)
    for (int i = 1; i <= count; i++) {
        total += i;
        last_node = openpop_get_node_num ? openpop_get_node_num() : 0;
    }
    return last_node;
}

__attribute__((constructor)) static void begin(void)
{
    total = 1000;
}

struct library LIBRARY = {.data = 5, .total = &total, .own_word = own_word, .add_up = add_up};
