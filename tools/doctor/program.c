#include "tools/doctor/program.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/process.h"
#include "tools/doctor/finding.h"
#include "tools/launch/program/preload.h"

#define MISSING " => not found"
#define UNDEFINED "undefined symbol: "

static void ask_for_symbols(void)
{
    alarm(DOCTOR_TRIAL_SECONDS);
    unsetenv("LD_PRELOAD");
    program_preload_runtime();
    command_set_variable("LD_TRACE_LOADED_OBJECTS", "1");
    command_set_variable("LD_WARN", "1");
    command_set_variable("LD_BIND_NOW", "1");
}

static void check_libraries(const struct program_inspection *found)
{
    if (found->openmp)
        DOCTOR_OK("OpenMP", "it was linked with %s", basename(found->openmp));
    else
        DOCTOR_NOTE("OpenMP",
                    "That is fine if it opens one later, as Python does. If it is a wrapper, check the "
                    "program that it starts. Otherwise link it with -fopenmp, and not with libgomp.a.",
                    "it loads no OpenMP runtime as it starts");
    if (found->mpi)
        DOCTOR_PROBLEM("MPI", "Give each rank its own runtime: mpirun openpop run -n 1 PROGRAM.",
                       "it uses MPI itself (%s), so its ranks are separate processes", basename(found->mpi));
}

/* Reports the problem in a line of the loader's output, and returns whether there was one. */
static bool check_line(char *line)
{
    char *missing = strstr(line, MISSING), *symbol = strstr(line, UNDEFINED);
    if (missing) {
        *missing = '\0';
        DOCTOR_PROBLEM("libraries", "Install it on every node, or put its folder in LD_LIBRARY_PATH.",
                       "cannot find %s", line + strspn(line, "\t"));
    } else if (symbol || strstr(line, "' not found")) {
        line[strcspn(line, "\t")] = '\0';
        DOCTOR_PROBLEM(
            "libraries",
            "Use the libraries that it was built with. If this is OpenMP's, libopenpop lacks it: run "
            "the program without openpop.",
            "%s", line);
    } else {
        return false;
    }
    return true;
}

/* Asks the system's loader, as `ldd -r` does. Only the first failure is reported, since one missing library
 * leaves many symbols undefined. */
static void check_symbols(char *program)
{
    Dl_info loader;
    if (!dladdr((void *)getauxval(AT_BASE), &loader))
        COMMAND_FAIL("cannot find the system's loader");
    struct command_output listing =
        command_capture(loader.dli_fname, (char *[]){"ld.so", program, NULL}, ask_for_symbols);
    char *lines = command_format("%s", listing.text);
    bool failed = false;
    for (char *rest = lines, *line; !failed && (line = strsep(&rest, "\n"));)
        failed = check_line(line);
    if (!failed && !listing.succeeded)
        DOCTOR_PROBLEM("libraries", "Build the program again, on this system.", "the loader refuses it: %s",
                       listing.text);
    else if (!failed)
        DOCTOR_OK("libraries", "with libopenpop it has every library and symbol that it needs");
    free(lines);
    free(listing.text);
}

bool doctor_check_program(const struct program *program, bool can_run)
{
    program_preload_reset();
    struct program_inspection found = program_inspect(program);
    const char *path = found.executable ? found.executable : found.image.path;
    if (found.is_script)
        DOCTOR_NOTE("script",
                    "Check the OpenMP program too. It spans nodes if the script starts it, or opens it "
                    "as a library.",
                    "%s is run by %s", program->path, found.image.path);
    if (found.obstacle)
        DOCTOR_PROBLEM("program", found.obstacle->advice, "%s cannot span nodes: %s", path,
                       found.obstacle->phrase);
    else
        DOCTOR_OK("program", "%s is linked dynamically", path);
    if (!found.is_loadable)
        return false;
    if (found.has_allocator && !found.obstacle)
        DOCTOR_NOTE("malloc",
                    "Without that library, each node gets pages of its own from libopenpop's malloc.",
                    "a library replaces malloc, and a job leaves it in place");
    check_libraries(&found);
    /* The loader takes $ORIGIN from the name that it is given. */
    char *target = realpath(path, NULL);
    if (can_run)
        check_symbols(target ? target : found.executable);
    free(target);
    return found.openmp;
}
