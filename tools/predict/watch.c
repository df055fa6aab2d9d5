#include "tools/predict/watch.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/launch/run.h"

#define PERIOD_NS 1000000
/* A longer period means that this process was stopped. */
#define LONGEST_PERIOD_NS 20000000
/* A thread that keeps the turn for so many periods has left the job, like the child of a vfork. */
#define LONGEST_TURN 200

static int descriptor;
static struct model_file *file;

static struct watch {
    uint64_t turns;
    unsigned periods; /* since that count changed */
} * watches;

static void *map(uint64_t offset, size_t size)
{
    void *part = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    if (part == MAP_FAILED)
        COMMAND_FAIL("cannot map the model of the cluster: %s", strerror(errno));
    return part;
}

static void open_file(const struct model_cluster *cluster)
{
    descriptor = memfd_create("openpop-model", MFD_CLOEXEC);
    struct model_file start = {.cluster = *cluster, .watcher = getpid()};
    if (descriptor < 0 || write(descriptor, &start, sizeof start) != sizeof start)
        COMMAND_FAIL("cannot store the model of the cluster in a memfd: %s", strerror(errno));
    file = map(0, sizeof *file);
    /* By this name a job finds it even if a wrapper has closed its descriptors. */
    char *path = command_format("/proc/%d/fd/%d", (int)getpid(), descriptor);
    command_set_variable("OPENPOP_MODEL", path);
    free(path);
}

static void find_new_jobs(struct predict_run *run)
{
    unsigned count = atomic_load(&file->job_count);
    if (count == run->job_count)
        return;
    run->jobs = base_resize(run->jobs, count, sizeof(struct model *));
    watches = base_resize(watches, count, sizeof *watches);
    for (; run->job_count < count; run->job_count++) {
        run->jobs[run->job_count] = map(model_file_offset(run->job_count), sizeof(struct model));
        watches[run->job_count] = (struct watch){0};
    }
}

/* The letter in /proc, or 0 if the thread has ended. */
static int state_of(int tid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    char *text = command_read_file(path), *name_end = strrchr(text, ')');
    int state = name_end && name_end[1] ? name_end[2] : 0;
    free(text);
    return state;
}

static void look_after(struct model *model, struct watch *watch, uint64_t period_ns)
{
    /* The lock is not awaited, since its holder may have been killed. */
    if (!model_try_lock(model))
        return;
    watch->periods = model->turns == watch->turns ? watch->periods + 1 : 0;
    watch->turns = model->turns;
    struct model_thread *thread = &model->threads[model->turn];
    if (model->turn && thread->has_begun_turn) {
        int state = state_of(thread->tid);
        /* One that waits for this lock is running, since it yields. */
        if (state != 'R' && state != 'T')
            model_end_turn(model, MODEL_OUTSIDE);
        if (state == 0)
            thread->tid = 0;
    }
    if (model->turn && model->ready_count && watch->periods >= LONGEST_TURN && thread->tid)
        model_end_turn(model, MODEL_OUTSIDE);
    if (!model->turn && !model->ready_count)
        model->idle_ns += period_ns;
    struct model_thread *next = model_unlock(model);
    if (next)
        syscall(SYS_futex, &next->gate, FUTEX_WAKE, 1);
}

/* Stops and continues act on this process as usual. */
static sigset_t awaited_signals(void)
{
    static const int others[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < BASE_COUNT(others); i++)
        sigdelset(&signals, others[i]);
    return signals;
}

void predict_watch_run(const struct model_cluster *cluster, char **argv, struct predict_run *run)
{
    open_file(cluster);
    sigset_t awaited = awaited_signals(), usual_mask;
    struct sigaction usual_action;
    sigprocmask(SIG_BLOCK, &awaited, &usual_mask);
    /* If SIGCHLD stayed ignored, the kernel would discard the status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &usual_action);
    uint64_t began = base_clock_ns(), last = began;
    pid_t parent = getpid(), child = command_fork();
    if (child == 0) {
        if (!command_die_with(parent))
            _exit(COMMAND_FAILED);
        sigaction(SIGCHLD, &usual_action, NULL);
        sigprocmask(SIG_SETMASK, &usual_mask, NULL);
        launch_on_origin(command_settings(), argv, 0);
    }
    while (waitpid(child, &run->status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigtimedwait(&awaited, &info, &(struct timespec){.tv_nsec = PERIOD_NS});
        /* A terminal signals the whole group. */
        if (number > 0 && info.si_code <= SI_USER)
            kill(child, number);
        if (number > 0)
            continue;
        uint64_t now = base_clock_ns();
        find_new_jobs(run);
        for (unsigned job = 0; job < run->job_count; job++)
            look_after(run->jobs[job], &watches[job], BASE_MIN(now - last, LONGEST_PERIOD_NS));
        last = now;
    }
    run->wall_ns = base_clock_ns() - began;
    find_new_jobs(run);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}
