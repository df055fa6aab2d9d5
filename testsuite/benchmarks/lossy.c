/* Preloaded over libgomp, makes a runtime that loses work. With one thread, a static loop does only its first
 * half; a `schedule(runtime)` loop and a task do nothing. */
#include <stdbool.h>

#pragma GCC visibility push(default)

int omp_get_num_threads(void);
bool GOMP_loop_maybe_nonmonotonic_runtime_start(void);
bool GOMP_loop_maybe_nonmonotonic_runtime_next(void);
void GOMP_loop_end_nowait(void);
void GOMP_task(void);

int omp_get_num_threads(void)
{
    return 2;
}

bool GOMP_loop_maybe_nonmonotonic_runtime_start(void)
{
    return false;
}

bool GOMP_loop_maybe_nonmonotonic_runtime_next(void)
{
    return false;
}

void GOMP_loop_end_nowait(void)
{
}

void GOMP_task(void)
{
}
