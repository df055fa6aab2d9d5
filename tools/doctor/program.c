#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "tools/command/command.h"
#include "tools/doctor/doctor.h"
#include "tools/launch/environment.h"
#include "tools/launch/survey.h"

#define MISSING " => not found"
#define UNDEFINED "undefined symbol: "

static void ask_for_list(void)
{
    unsetenv("LD_PRELOAD");
    command_set_variable("LD_TRACE_LOADED_OBJECTS", "1");
}

static void ask_for_symbols(void)
{
    ask_for_list();
    environment_prepare_one_node();
    command_set_variable("LD_WARN", "1");
    command_set_variable("LD_BIND_NOW", "1");
}

/* As ldd does. The program's own loader might not know the variable, and run it. */
static struct doctor_trial ask_loader(char *program, void (*prepare)(void))
{
    Dl_info loader;
    if (!dladdr((void *)getauxval(AT_BASE), &loader))
        COMMAND_FAIL("cannot find the system's loader");
    return doctor_try(loader.dli_fname, (char *[]){"ld.so", program, NULL}, prepare);
}

static void check_libraries(char *program)
{
    struct doctor_trial listing = ask_loader(program, ask_for_list);
    bool has_runtime = false;
    for (char *rest = listing.output, *line; listing.succeeded && (line = strsep(&rest, "\n"));) {
        line += strspn(line, "\t");
        const char *name = basename(strsep(&line, " "));
        if (inspection_is_openmp_library(name)) {
            doctor_ok("OpenMP", "it was linked with %s", name);
            has_runtime = true;
        } else if (survey_is_mpi_library(name)) {
            doctor_problem("MPI", "Give each rank its own runtime: mpirun openpop run -n 1 PROGRAM.",
                           "it uses MPI itself (%s), so its ranks are separate processes", name);
        }
    }
    if (listing.succeeded && !has_runtime)
        doctor_note("OpenMP",
                    "That is fine if it opens one later, as Python does. If it is a wrapper, check the "
                    "program that it "
                    "starts. Otherwise link it with -fopenmp, and not with libgomp.a.",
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

bool doctor_check_program(const struct program *program, bool can_run)
{
    environment_reset();
    struct inspection found = inspection_make(program);
    const char *path = found.executable ? found.executable : found.image.path;
    if (found.is_script)
        doctor_note(
            "script",
            "Check the OpenMP program too. It spans nodes if the script starts it with exec, or opens it "
            "as a library.",
            "%s is run by %s", program->path, found.image.path);
    if (found.obstacle)
        doctor_problem("program", found.obstacle->advice, "%s cannot span nodes: %s", path,
                       found.obstacle->phrase);
    else
        doctor_ok("program", "%s is linked dynamically", path);
    if (!found.is_loadable)
        return false;
    if (found.has_allocator && !found.obstacle)
        doctor_note("malloc",
                    "Without that library, each node gets pages of its own from libopenpop's malloc.",
                    "a library replaces malloc, and a job leaves it in place");
    /* The loader takes $ORIGIN from the name that it is given. */
    char *target = realpath(path, NULL);
    check_libraries(target ? target : found.executable);
    if (can_run)
        check_symbols(target ? target : found.executable);
    free(target);
    return found.has_openmp;
}
