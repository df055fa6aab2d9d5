#include "tools/launch/handover.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "tools/command/command.h"
#include "tools/launch/binary.h"
#include "tools/launch/control.h"
#include "tools/launch/ending.h"
#include "tools/launch/wire.h"

#define PREFIX "OPENPOP_"

void handover_prepare(void)
{
    ending_prepare(0);
    struct job_launch_process *process = ending_process();
    /* Without it the next program runs on one node, and the supervisor says so. */
    ssize_t length = readlink("/proc/self/exe", process->command, sizeof process->command - 1);
    (void)length;
    (void)snprintf(process->supervisor, sizeof process->supervisor, "%s", control_name());
    const char *searched = getenv("LD_LIBRARY_PATH");
    if (searched)
        (void)snprintf(process->library_path, sizeof process->library_path, "LD_LIBRARY_PATH=%s", searched);
    handover_note_cpus();
}

bool handover_send(int link, struct handover handover)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = base_alloc(count + 1, sizeof *variables), **end = variables;
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) == 0)
            *end++ = *entry;
    }
    bool sent = wire_send(link, &handover, sizeof handover) && wire_send_list(link, variables) &&
                (handover.is_for_child || ending_send_files(link));
    free(variables);
    return sent;
}

static bool is_traced(pid_t process)
{
    char *path = command_format("/proc/%d/status", (int)process), line[256];
    FILE *status = fopen(path, "re");
    free(path);
    bool is_free = false;
    while (status && fgets(line, sizeof line, status))
        is_free |= strcmp(line, "TracerPid:\t0\n") == 0;
    if (status)
        (void)fclose(status);
    return !is_free;
}

static bool runs_file(pid_t process, const char *program)
{
    char *link = command_format("/proc/%d/exe", (int)process);
    struct stat running, named;
    bool same = stat(link, &running) == 0 && stat(program, &named) == 0 && running.st_dev == named.st_dev &&
                running.st_ino == named.st_ino;
    free(link);
    return same;
}

/* Not so under valgrind, an emulator or a loader as the command, in another root, or once the file is
 * replaced. */
static bool can_start_again(pid_t process, const char *program)
{
    struct binary file;
    binary_open(&file, program);
    bool can = binary_loader(&file) && runs_file(process, program) && !is_traced(process);
    binary_close(&file);
    return can;
}

void handover_admit_child(int link, pid_t child, const char *program, pid_t origin)
{
    const struct job_launch_process *process = ending_process();
    /* An interpreter's copies of itself are its workers, often one for each CPU. */
    if (!can_start_again(child, program) || runs_file(origin, program))
        return;
    /* It has inherited the origin's share of the CPUs, unless it has chosen others. */
    cpu_set_t own, inherited;
    if (!process->has_chosen_cpus && sched_getaffinity(child, sizeof own, &own) == 0 &&
        sched_getaffinity(origin, sizeof inherited, &inherited) == 0 && CPU_EQUAL(&own, &inherited))
        (void)sched_setaffinity(child, sizeof process->cpus, (const cpu_set_t *)process->cpus);
    (void)wire_write(link, process, sizeof *process);
}

bool handover_receive(int link, struct handover *handover)
{
    char **variables;
    if (!wire_receive(link, handover, sizeof *handover) || !wire_receive_list(link, &variables))
        return false;
    bool set = true;
    for (char **entry = variables; *entry && set; entry++) {
        char *value = *entry, *name = strsep(&value, "=");
        set = !value || setenv(name, value, 0) == 0;
    }
    free(variables);
    return set && (handover->is_for_child ||
                   ending_receive_files(link, handover->is_local ? handover->node_count : 1));
}

void handover_finish(int link)
{
    /* If the supervisor is gone, this process is being killed. */
    (void)wire_send(link, NULL, 0);
    close(link);
}

void handover_note_cpus(void)
{
    struct job_launch_process *process = ending_process();
    process->has_chosen_cpus = false;
    (void)sched_getaffinity(0, sizeof process->cpus, (cpu_set_t *)process->cpus);
}

void handover_restore_cpus(void)
{
    const struct job_launch_process *process = ending_process();
    if (!process->has_chosen_cpus)
        (void)sched_setaffinity(0, sizeof process->cpus, (const cpu_set_t *)process->cpus);
}
