#include "node/syscall/exec.h"

#include "common/freestanding/freestanding.h"
#include "common/job/launch.h"
#include "node/process/affinity.h"
#include "node/process/robust.h"
#include "node/process/signal.h"
#include "node/space/space.h"
#include "node/syscall/descriptors.h"
#include "node/syscall/exec.h"
#include "node/syscall/executable.h"
#include "node/syscall/marshal.h"
#include "node/syscall/rejoin.h"
#include "node/trace/writer.h"

#include <fcntl.h>
#include <sys/mman.h>

static struct job_launch_process *process;
static struct freestanding_lock lock;

void syscall_exec_open(int descriptor)
{
    process = (void *)freestanding_check(
        ARCH_SYSCALL(SYS_mmap, freestanding_map(sizeof *process), sizeof *process, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED, descriptor, JOB_LAUNCH_PROCESS_OFFSET),
        "map the job's description");
    process->stage = JOB_LAUNCH_JOINED;
}

void syscall_exec_note_child(void)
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

/* Executes `openpop rejoin` if the file is sure to start. Otherwise the kernel gets the original call, so
 * that the program sees the real error. */
static long replace_program(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    bool is_at = number == SYS_execveat;
    const char *path = arguments[is_at] ? (const char *)arguments[is_at] : "";
    char found[PATH_MAX];
    long result = 0;
    freestanding_lock(&lock);
    /* This may fault, so it must come before the kernel gets the program's mask, which may block faults. */
    bool paused = process_robust_gather(thread);
    process_signal_show_mask(thread, true);
    if (syscall_executable_find(is_at ? (int)arguments[0] : AT_FDCWD, path, is_at ? (int)arguments[4] : 0,
                                found)) {
        process->stage = JOB_LAUNCH_LAUNCHING;
        result = syscall_rejoin(process, &thread->interrupted, found, (char **)arguments[is_at + 1],
                                (char **)arguments[is_at + 2]);
    }
    if (result != ARCH_SYSCALL_RESTART) {
        char **words = (char **)arguments[is_at + 1];
        name_program(!*path && words && *words ? words[0] : path);
        process->stage = JOB_LAUNCH_LEAVING;
        result = arch_syscall_unless(&thread->interrupted, number, arguments);
    }
    process->stage = JOB_LAUNCH_JOINED;
    process_signal_show_mask(thread, false);
    if (paused)
        space_end();
    freestanding_unlock(&lock);
    return result;
}

long syscall_exec(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (process_affinity_before_exec(thread))
        process->has_chosen_cpus = true;
    trace_writer_flush(false);
    struct syscall_signature signature = syscall_signature_of(number, arguments);
    struct syscall_copies copies;
    syscall_marshal(&copies, thread, &signature, arguments);
    coherence_release_holds(&thread->coherence);
    long result = copies.error;
    if (result == 0 && thread->is_vfork_child) {
        /* The child stays counted as awake, because it counts in place of its parent. */
        process_signal_show_mask(thread, true);
        result = syscall_descriptors_exec(&thread->interrupted, number, copies.arguments);
        process_signal_show_mask(thread, false);
    } else if (result == 0) {
        result = replace_program(thread, number, copies.arguments);
    }
    return syscall_unmarshal(&copies, result);
}
