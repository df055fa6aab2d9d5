#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/compiler.h"
#include "command.h"
#include "doctor.h"
#include "environment.h"
#include "survey.h"

#define MISSING " => not found"
#define UNDEFINED "undefined symbol: "

static void ask_for_list(void)
{
    unsetenv("LD_PRELOAD");
    environment_set("LD_TRACE_LOADED_OBJECTS", "1");
}

static void ask_for_symbols(void)
{
    ask_for_list();
    environment_prepare_one_node();
    environment_set("LD_WARN", "1");
    environment_set("LD_BIND_NOW", "1");
}

/* As ldd does. The program's own loader might not know the variable, and run it. */
static struct doctor_trial ask_loader(char *program, void (*prepare)(void))
{
    Dl_info loader;
    if (!dladdr((void *)getauxval(AT_BASE), &loader))
        COMMAND_FAIL("cannot find the system's loader");
    return doctor_try(loader.dli_fname, (char *[]){"ld.so", program, NULL}, prepare);
}

static bool is_openmp_runtime(const char *name)
{
    static const char *const starts[] = {"libgomp", "libomp.", "libomp-", "libiomp5"};
    for (size_t i = 0; i < BASE_COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void check_libraries(char *program)
{
    struct doctor_trial listing = ask_loader(program, ask_for_list);
    bool has_runtime = false;
    for (char *rest = listing.output, *line; listing.succeeded && (line = strsep(&rest, "\n"));) {
        line += strspn(line, "\t");
        const char *name = basename(strsep(&line, " "));
        if (is_openmp_runtime(name)) {
            doctor_ok("OpenMP", "it was linked with %s", name);
            has_runtime = true;
        } else if (survey_is_mpi_library(name)) {
            doctor_problem("MPI", "Give each rank its own runtime: mpirun openpop run -n 1 PROGRAM.",
                           "it uses MPI itself (%s), so its ranks are separate processes", name);
        }
    }
    if (listing.succeeded && !has_runtime)
        doctor_note(
            "OpenMP",
            "That is fine if it opens one later, as Python does. Otherwise link it with -fopenmp, and "
            "not with libgomp.a.",
            "it loads no OpenMP runtime as it starts");
    free(listing.output);
}

/* Says whether it has found a problem in this line of the loader's. */
static bool check_line(char *line)
{
    char *missing = strstr(line, MISSING), *symbol = strstr(line, UNDEFINED);
    if (missing) {
        *missing = '\0';
        doctor_problem("libraries", "Install it on every node, or put its folder in LD_LIBRARY_PATH.",
                       "cannot find %s", line + strspn(line, "\t"));
    } else if (symbol || strstr(line, "' not found")) {
        line[strcspn(line, "\t")] = '\0';
        doctor_problem(
            "libraries",
            "Use the libraries that it was built with. If this is OpenMP's, libopenpop lacks it: run "
            "the program without openpop.",
            "%s", line);
    } else {
        return false;
    }
    return true;
}

/* Only the first failure: one missing library leaves many symbols undefined. */
static void check_symbols(char *program)
{
    struct doctor_trial listing = ask_loader(program, ask_for_symbols);
    char *lines = command_format("%s", listing.output);
    bool failed = false;
    for (char *rest = lines, *line; !failed && (line = strsep(&rest, "\n"));)
        failed = check_line(line);
    if (!failed && !listing.succeeded)
        doctor_problem("libraries", "Build the program again, on this system.", "the loader refuses it: %s",
                       listing.output);
    else if (!failed)
        doctor_ok("libraries", "with libopenpop it has every library and symbol that it needs");
    free(lines);
    free(listing.output);
}

void doctor_check_program(const struct program *program, bool can_run)
{
    const struct program_obstacle *obstacle = program_obstacle(program);
    if (obstacle) {
        doctor_problem("program", obstacle->advice, "%s cannot span nodes: %s", program->path,
                       obstacle->phrase);
        return;
    }
    doctor_ok("program", "%s is linked dynamically", program->path);
    /* The loader takes $ORIGIN from the name that it is given. */
    char *target = realpath(program->path, NULL);
    check_libraries(target ? target : program->path);
    if (can_run)
        check_symbols(target ? target : program->path);
    free(target);
}
