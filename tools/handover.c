#include "handover.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "command.h"
#include "control.h"
#include "ending.h"
#include "wire.h"

#define PREFIX "OPENPOP_"

void handover_prepare(void)
{
    ending_prepare(0);
    struct net_job_process *process = ending_process();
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
                ending_send_files(link);
    free(variables);
    return sent;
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
    return set && ending_receive_files(link, handover->child_count);
}

void handover_finish(int link)
{
    /* If the supervisor is gone, this process is being killed. */
    (void)wire_send(link, NULL, 0);
    close(link);
}

void handover_note_cpus(void)
{
    struct net_job_process *process = ending_process();
    process->has_chosen_cpus = false;
    (void)sched_getaffinity(0, sizeof process->cpus, (cpu_set_t *)process->cpus);
}

void handover_restore_cpus(void)
{
    const struct net_job_process *process = ending_process();
    if (!process->has_chosen_cpus)
        (void)sched_setaffinity(0, sizeof process->cpus, (const cpu_set_t *)process->cpus);
}
