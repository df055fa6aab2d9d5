/* The system calls that replace the program. */
#include "base/bare.h"
#include "cluster/claims.h"
#include "cluster/copies.h"
#include "cluster/exec.h"
#include "cluster/executable.h"
#include "cluster/signal.h"
#include "cluster/trace_writer.h"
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

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

/* The loader would apply these variables to the command. */
static void swap_first_letters(char *const *environment, char from, char to)
{
    for (; environment && *environment; environment++) {
        char *entry = *environment;
        if (entry[0] == from && entry[1] == 'D' && entry[2] == '_')
            entry[0] = to;
    }
}

static long become_command(struct cluster_thread *thread, char *path, char *const *words,
                           char *const *environment)
{
    char *opening[] = {"openpop", "rejoin", process->supervisor, path};
    size_t word_count = count_of(words), variable_count = count_of(environment);
    /* With an empty name for a program that is given none, the library path, and the two ends. */
    size_t size = sizeof opening + (word_count + variable_count + 4) * sizeof *words;
    char **new_words = base_bare_map(size), **end = new_words;
    for (size_t i = 0; i < sizeof opening / sizeof *opening; i++)
        *end++ = opening[i];
    for (size_t i = 0; i == 0 || i < word_count; i++)
        *end++ = word_count ? words[i] : "";
    char **new_environment = ++end;
    for (size_t i = 0; i < variable_count; i++)
        *end++ = environment[i];
    *end = *process->library_path ? process->library_path : NULL;

    swap_first_letters(environment, 'L', NET_JOB_HIDDEN_LETTER);
    long arguments[OS_RAW_ARGUMENTS] = {(long)process->command, (long)new_words, (long)new_environment};
    long result = os_raw_call_unless(&thread->interrupted, SYS_execve, arguments);
    swap_first_letters(environment, NET_JOB_HIDDEN_LETTER, 'L');
    base_bare_unmap(new_words, size);
    return result;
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
    if (cluster_executable_find(is_at ? (int)arguments[0] : AT_FDCWD, path, is_at ? (int)arguments[4] : 0,
                                found)) {
        process->stage = NET_JOB_LAUNCHING;
        result = become_command(thread, found, (char **)arguments[is_at + 1], (char **)arguments[is_at + 2]);
    }
    if (result != OS_RAW_RESTART) {
        char **words = (char **)arguments[is_at + 1];
        name_program(!*path && count_of(words) ? words[0] : path);
        process->stage = NET_JOB_LEAVING;
        result = os_raw_call_unless(&thread->interrupted, number, arguments);
    }
    process->stage = NET_JOB_JOINED;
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
    long result = thread->borrowed ? os_raw_call_unless(&thread->interrupted, number, copies.arguments)
                                   : replace_program(thread, number, copies.arguments);
    cluster_signal_show_mask(thread, false);
    return cluster_request_answer(request, cluster_copies_return(&copies, result));
}
