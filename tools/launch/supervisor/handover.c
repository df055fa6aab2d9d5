#include "tools/launch/supervisor/handover.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/process.h"
#include "tools/launch/program/elf.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/job_file.h"

/* Records the CPUs that the job has on this machine. */
static void record_cpus(void)
{
    struct job_launch_process *process = supervisor_file_process();
    process->has_chosen_cpus = false;
    (void)sched_getaffinity(0, sizeof process->cpus, (cpu_set_t *)process->cpus);
}

void supervisor_handover_prepare(void)
{
    supervisor_control_listen();
    supervisor_file_create(0);
    struct job_launch_process *process = supervisor_file_process();
    /* If this fails, the next program runs on one node, with a warning. */
    ssize_t length = readlink("/proc/self/exe", process->command, sizeof process->command - 1);
    (void)length;
    (void)snprintf(process->supervisor, sizeof process->supervisor, "%s", supervisor_control_name());
    const char *searched = getenv("LD_LIBRARY_PATH");
    if (searched)
        (void)snprintf(process->library_path, sizeof process->library_path, "LD_LIBRARY_PATH=%s", searched);
    record_cpus();
}

bool supervisor_handover_send(int link, struct supervisor_handover handover)
{
    char **variables = base_alloc(command_list_length(environ) + 1, sizeof *variables), **end = variables;
    for (char **entry = environ; *entry; entry++) {
        if (command_starts_with(*entry, "OPENPOP_"))
            *end++ = *entry;
    }
    bool sent = command_send(link, &handover, sizeof handover) && command_send_list(link, variables) &&
                (handover.is_for_child || supervisor_file_send_all(link));
    free(variables);
    return sent;
}

static bool is_traced(pid_t process)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/status", (int)process);
    char *status = command_read_file(path);
    bool traced = !strstr(status, "\nTracerPid:\t0\n");
    free(status);
    return traced;
}

static bool runs_file(pid_t process, const char *program)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/exe", (int)process);
    return command_is_same_file(path, program);
}

/* Executing the file again gives another process under valgrind, an emulator, a debugger or an explicit
 * ld.so, in another root, or once the file has been replaced. */
static bool can_start_again(pid_t process, const char *program)
{
    struct program_elf file;
    program_elf_open(&file, program);
    bool can = program_elf_loader(&file) && runs_file(process, program) && !is_traced(process);
    program_elf_close(&file);
    return can;
}

void supervisor_handover_admit_child(int link, pid_t child, const char *program, pid_t origin)
{
    const struct job_launch_process *process = supervisor_file_process();
    /* Children that run the wrapper's own file are an interpreter's workers, often one for each CPU. */
    if (!can_start_again(child, program) || runs_file(origin, program))
        return;
    /* The child has inherited only the origin's share of the CPUs. Unless it has chosen others, it gets all.
     */
    cpu_set_t own, inherited;
    if (!process->has_chosen_cpus && sched_getaffinity(child, sizeof own, &own) == 0 &&
        sched_getaffinity(origin, sizeof inherited, &inherited) == 0 && CPU_EQUAL(&own, &inherited))
        (void)sched_setaffinity(child, sizeof process->cpus, (const cpu_set_t *)process->cpus);
    (void)command_write(link, process, sizeof *process);
}

bool supervisor_handover_receive(int link, struct supervisor_handover *handover)
{
    char **variables;
    if (!command_receive(link, handover, sizeof *handover) || !command_receive_list(link, &variables))
        return false;
    bool set = true;
    for (char **entry = variables; *entry && set; entry++) {
        char *value = *entry, *name = strsep(&value, "=");
        set = !value || setenv(name, value, 0) == 0;
    }
    free(variables);
    if (!set || handover->is_for_child)
        return set;
    command_allow_descriptors(handover->node_count);
    if (!supervisor_file_receive_all(link, handover->is_local ? handover->node_count : 1))
        return false;
    const struct job_launch_process *process = supervisor_file_process();
    if (!process->has_chosen_cpus)
        (void)sched_setaffinity(0, sizeof process->cpus, (const cpu_set_t *)process->cpus);
    record_cpus();
    return true;
}

void supervisor_handover_finish(int link)
{
    /* If the supervisor is gone, this process is being killed. */
    (void)command_send(link, NULL, 0);
    close(link);
}
