#include "tools/launch/supervisor/children.h"

#include <errno.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/topo/quota.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/process.h"
#include "tools/launch/supervisor/job_file.h"

pid_t supervisor_children[JOB_MAX_NODES];

static sigset_t original_mask;
static struct sigaction original_child_action;
static long long oom_kills_before;

static void block_signals_once(void)
{
    static bool blocked;
    if (blocked)
        return;
    blocked = true;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original_mask);
    /* If SIGCHLD stayed ignored, the kernel would discard the children's statuses. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
}

static void become_child(pid_t parent, unsigned child)
{
    supervisor_file_select(child);
    if (!command_die_with(parent))
        COMMAND_FAIL("node %u cannot tie its life to the launcher's", child);
    /* Only the origin gets the terminal's signals, since the program's handlers run there. */
    if (child != 0)
        setpgid(0, 0);
}

bool supervisor_child_fork(unsigned child)
{
    block_signals_once();
    if (child == 0)
        oom_kills_before = topo_quota_memory("").kills;
    supervisor_file_create(child);
    pid_t parent = getpid(), process = fork();
    if (process < 0) {
        int cause = errno;
        supervisor_children_kill();
        COMMAND_FAIL("cannot start node %u: %s", child, strerror(cause));
    }
    supervisor_children[child] = process;
    if (process > 0)
        return false;
    become_child(parent, child);
    sigaction(SIGCHLD, &original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    return true;
}

bool supervisor_child_fork_sibling(int link, unsigned child)
{
    pid_t parent = getppid(), sibling = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0L, 0L, 0L, 0L);
    if (sibling < 0 || (sibling > 0 && !command_send(link, &sibling, sizeof sibling)))
        COMMAND_FAIL("cannot start node %u: %s", child, strerror(errno));
    if (sibling > 0)
        return false;
    become_child(parent, child);
    /* Only the origin may keep the last program's descriptors, or a pipe among them would never close. */
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    return true;
}

struct supervisor_exit supervisor_child_reaped(unsigned child, unsigned node, int status)
{
    supervisor_children[child] = 0;
    struct supervisor_exit end = {.status = status, .message = *supervisor_file_message(child)};
    end.message.text[sizeof end.message.text - 1] = '\0';
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        return end;
    /* The control group counts the kills of the OOM killer, but does not name the victims. */
    struct topo_quota_memory memory = topo_quota_memory("");
    if (memory.kills > oom_kills_before) {
        const char *limit =
            memory.limit ? command_format(": its control group may use %lld MiB", memory.limit >> 20) : "";
        end.message =
            supervisor_exit_failure(false, "node %u ran out of memory and was killed%s", node, limit).message;
    }
    return end;
}

static void signal_children(int number)
{
    for (unsigned child = 0; child < JOB_MAX_NODES; child++) {
        if (supervisor_children[child])
            kill(supervisor_children[child], number);
    }
}

void supervisor_children_kill(void)
{
    /* All are stopped first, so that none sees another die and reports that. */
    signal_children(SIGSTOP);
    signal_children(SIGKILL);
    for (unsigned child = 0; child < JOB_MAX_NODES; child++) {
        if (supervisor_children[child])
            waitpid(supervisor_children[child], NULL, 0);
        supervisor_children[child] = 0;
    }
}
