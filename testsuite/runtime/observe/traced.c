/* traced CASE [ARGUMENT]: programs whose traces the tests know. Each prints the addresses that they look for.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/await.h"
#include "support/check.h"

#define ROUNDS 20
#define TINY_CALLS 20000
#define NAP_US 60000
#define BLOCK_SIZE 100000
#define BRIEF_BLOCKS 100000

static _Alignas(4096) volatile long global[512];

static void show(const char *name, const volatile void *address)
{
    printf("%s=%ju\n", name, (uintmax_t)(uintptr_t)address);
}

/* The threads take turns, each at a word of its own. */
__attribute__((noinline)) static void contend(volatile long *words)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 2 * ROUNDS; round++) {
        if (round % 2 == omp_get_thread_num())
            words[omp_get_thread_num()]++;
#pragma omp barrier
    }
}

static void regions(void)
{
    int singles = 0;
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0)
            usleep(NAP_US);
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp single
            singles++;
        }
#pragma omp parallel num_threads(3)
#pragma omp atomic write
        global[0] = 1;
    }
    CHECK(singles == ROUNDS);
}

static void tiny(long calls)
{
    for (long call = 0; call < calls; call++) {
#pragma omp parallel num_threads(1)
        global[0]++;
    }
}

static void probed(void)
{
    double sum = 0;
    for (int round = 0; round < 3; round++) {
        atomic_int begun = 0;
        int has_begun = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : sum) num_threads(2) firstprivate(has_begun)
        for (int i = 0; i < 1000000; i++) {
            /* So that no thread takes a late one's probe. */
            if (!has_begun++) {
                begun++;
                await_count(&begun, 2);
            }
            sum += 1.0 / (i + 1);
        }
    }
    CHECK(sum > 0);
}

static void memory(void)
{
    volatile long on_stack[2] = {0};
    long *block = calloc(1, BLOCK_SIZE);
    long *mapping = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(block && mapping != MAP_FAILED);
    show("variable", global), show("block", block), show("mapping", mapping), show("stack", on_stack);
    contend(global), contend(block), contend(mapping), contend(on_stack);
    free(block);
    munmap(mapping, BLOCK_SIZE);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        CHECK(getppid() > 0);
    for (int i = 0; i < BRIEF_BLOCKS; i++) {
        void *volatile brief = malloc(24);
        free(brief);
    }
    CHECK(dlopen("libresolv.so.2", RTLD_NOW));
    contend(global);
}

static void children(const char *self)
{
    contend(global);
    pid_t child = fork();
    if (child == 0) {
        tiny(7);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if ((child = fork()) == 0)
        _exit(execl(self, self, "tiny", "7", NULL));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    contend(global);
}

/* It ends, in the middle of a region, once its input does. */
static void ending(const char *how)
{
    contend(global);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        (void)getchar();
        if (strcmp(how, "_exit") == 0)
            _exit(3);
        if (strcmp(how, "crash") == 0)
            *(volatile int *)(uintptr_t)global[9] = 0;
        (void)raise(SIGKILL);
    }
}

/* Once its input ends, a file of its own takes the numbers of all other descriptors. */
static void closing(const char *path)
{
    contend(global);
    (void)getchar();
    int own = open(path, O_WRONLY | O_CREAT, 0600);
    for (int descriptor = own + 1; descriptor < 100; descriptor++)
        dup2(own, descriptor);
    contend(global);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";
    if (strcmp(name, "regions") == 0)
        regions();
    else if (strcmp(name, "tiny") == 0)
        tiny(*argument ? strtol(argument, NULL, 10) : TINY_CALLS);
    else if (strcmp(name, "probed") == 0)
        probed();
    else if (strcmp(name, "memory") == 0)
        memory();
    else if (strcmp(name, "children") == 0)
        children(argv[0]);
    else if (strcmp(name, "ending") == 0)
        ending(argument);
    else if (strcmp(name, "closing") == 0)
        closing(argument);
    else
        contend(global);
    if (strcmp(name, "last-thread") == 0)
        pthread_exit(NULL);
    return 0;
}
