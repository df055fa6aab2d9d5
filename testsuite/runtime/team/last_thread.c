/* The main thread leaves by pthread_exit, so the process must end with the last of the program's own threads.
 * With an argument, the main thread never uses OpenMP. */
#include <pthread.h>

#include "support/check.h"

static pthread_t main_thread;

static void run_region(void)
{
    int size = 0;
#pragma omp parallel num_threads(3) reduction(+ : size)
    size++;
    printf("%d", size);
}

static void *outlive_main(void *unused)
{
    run_region();
    CHECK_EQUAL(pthread_join(main_thread, NULL), 0);
    run_region();
    return unused;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count == 1)
        run_region();
    pthread_t thread;
    main_thread = pthread_self();
    CHECK_EQUAL(pthread_create(&thread, NULL, outlive_main, NULL), 0);
    pthread_exit(NULL);
}
