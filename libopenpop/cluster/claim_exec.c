/* The system calls that replace the program. */
#include "base/bare.h"
#include "cluster/claims.h"
#include "cluster/copies.h"
#include "cluster/descriptors.h"
#include "cluster/exec.h"
#include "cluster/executable.h"
#include "cluster/rejoin.h"
#include "cluster/robust.h"
#include "cluster/signal.h"
#include "cluster/trace_writer.h"
#include "dsm/space.h"
#include "net/job.h"

#include <fcntl.h>
#include <sys/mman.h>

static struct net_job_process *process;
static struct base_bare_lock lock;

void cluster_exec_open(int descriptor)
{
    process = (void *)base_bare_check(OS_RAW(SYS_mmap, base_bare_map(sizeof *process), sizeof *process,
                                             PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor,
                                             NET_JOB_PROCESS_OFFSET),
                                      "map the job's description");
    process->stage = NET_JOB_JOINED;
}

void cluster_exec_note_affinity(void)
{
    process->has_chosen_cpus = true;
}

void cluster_exec_note_child(void)
{
    process->has_children = true;
}

static void name_program(const char *path)
{
    size_t length = 0;
    for (; length < sizeof process->program - 1 && path[length]; length++)
        process->program[length] = path[length];
    process->program[length] = '\0';
}

/* The kernel alone gives the error of a call that may fail. */
static long replace_program(struct cluster_thread *thread, long number,
                            const long arguments[OS_RAW_ARGUMENTS])
{
    bool is_at = number == SYS_execveat;
    const char *path = arguments[is_at] ? (const char *)arguments[is_at] : "";
    char found[PATH_MAX];
    long result = 0;
    base_bare_lock(&lock);
    bool paused = cluster_robust_gather(thread);
    if (cluster_executable_find(is_at ? (int)arguments[0] : AT_FDCWD, path, is_at ? (int)arguments[4] : 0,
                                found)) {
        process->stage = NET_JOB_LAUNCHING;
        result = cluster_rejoin(process, &thread->interrupted, found, (char **)arguments[is_at + 1],
                                (char **)arguments[is_at + 2]);
    }
    if (result != OS_RAW_RESTART) {
        char **words = (char **)arguments[is_at + 1];
        name_program(!*path && words && *words ? words[0] : path);
        process->stage = NET_JOB_LEAVING;
        result = os_raw_call_unless(&thread->interrupted, number, arguments);
    }
    process->stage = NET_JOB_JOINED;
    if (paused)
        dsm_space_end();
    base_bare_unlock(&lock);
    return result;
}

bool cluster_claim_exec(struct cluster_request *request)
{
    struct cluster_thread *thread = request->thread;
    long number = request->number;
    if (number != SYS_execve && number != SYS_execveat)
        return false;
    cluster_trace_writer_flush(false);
    struct cluster_signature signature = cluster_calls_signature(number, request->arguments);
    struct cluster_copies copies;
    cluster_copies_make(&copies, thread, &signature, request->arguments);
    dsm_let_go(&thread->dsm);
    if (copies.error)
        return cluster_request_answer(request, cluster_copies_return(&copies, copies.error));

    cluster_signal_show_mask(thread, true);
    /* The thread stays counted as awake: the count that a vfork child leaves behind is its parent's. */
    long result = thread->borrowed ? cluster_descriptors_exec(&thread->interrupted, number, copies.arguments)
                                   : replace_program(thread, number, copies.arguments);
    cluster_signal_show_mask(thread, false);
    return cluster_request_answer(request, cluster_copies_return(&copies, result));
}
