/* Recognises the code with which GCC begins a static loop: it calls omp_get_num_threads and then
 * omp_get_thread_num, divides by the first, and compares the second with the remainder. Any thread.
 *
 * Each function takes the address to which that call returns. Other code, and all code of a processor that is
 * not known here, gives false. */
#ifndef OPENPOP_OS_INLINED_LOOP_H
#define OPENPOP_OS_INLINED_LOOP_H

#include <stdbool.h>

bool os_inlined_loop_asks_size(const void *caller);
bool os_inlined_loop_asks_number(const void *caller);

#endif
