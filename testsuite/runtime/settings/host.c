/* A program without OpenMP code that follows the steps in its arguments, as a script would.
 *
 *   NAME=VALUE  sets a variable          open    loads the plug-in whose path is the first argument
 *   narrow      keeps one of its CPUs    cpus    prints how many it has
 *   fork        goes on in a child       any other word calls that function of the plug-in */
#include <dlfcn.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

static cpu_set_t own_cpus(void)
{
    cpu_set_t cpus;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return cpus;
}

static void narrow(void)
{
    cpu_set_t cpus = own_cpus();
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
        CPU_CLR(cpu, &cpus);
    CHECK_EQUAL(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

static void go_on_in_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        return;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    _exit(status != 0);
}

int main(int argc, char **argv)
{
    void *plugin = NULL;
    CHECK_EQUAL(setvbuf(stdout, NULL, _IONBF, 0), 0);
    for (char **step = argv + 2; step < argv + argc; step++) {
        if (strchr(*step, '=')) {
            CHECK_EQUAL(putenv(*step), 0);
        } else if (strcmp(*step, "open") == 0) {
            plugin = dlopen(argv[1], RTLD_LAZY);
            CHECK(plugin);
        } else if (strcmp(*step, "narrow") == 0) {
            narrow();
        } else if (strcmp(*step, "cpus") == 0) {
            cpu_set_t cpus = own_cpus();
            printf("cpus %d;", CPU_COUNT(&cpus));
        } else if (strcmp(*step, "fork") == 0) {
            go_on_in_child();
        } else {
            long (*function)(void) = (long (*)(void))dlsym(plugin, *step);
            CHECK(function);
            printf("%s %ld;", *step, function());
        }
    }
    return 0;
}
