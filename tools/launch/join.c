#include "tools/launch/join.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/options.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/origin.h"
#include "tools/launch/bootstrap/peer.h"
#include "tools/launch/bootstrap/start.h"
#include "tools/launch/launchers/ssh.h"
#include "tools/launch/run.h"
#include "tools/launch/supervisor/exit.h"

static const struct command_usage usage = {
    .operands = COMMAND_OPERANDS_LAST,
    .opening =
        "Usage: openpop join\n\n"
        "Becomes a node of a job. 'openpop run --hosts' starts this on each host, over ssh, and talks to\n"
        "it through its input and output. It is not for use by hand.\n",
    .closing = "Examples:\n"
               "  openpop run --hosts alpha,beta ./app\n"
               "      Start 'openpop join' on beta, and on alpha unless that is this machine.",
};

static struct bootstrap_address address;

/* A launcher that closes the connection has printed its own message. */
static void require(bool done)
{
    if (!done && (errno == EPIPE || errno == ECONNRESET))
        exit(COMMAND_FAILED);
    if (!done)
        COMMAND_FAIL("%s cannot understand the launcher: %s", command_host_name(), strerror(errno));
}

/* When its client is gone, sshd sends no signal, but closes its end of standard error. A process watches for
 * that and kills this one. It is detached, since this one may become the program and wait for all its
 * children. */
static void end_with_session(void)
{
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (command_fork_detached()) {
        struct pollfd polled[] = {{.fd = self, .events = POLLIN}, {.fd = STDERR_FILENO}};
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        if (self >= 0 && poll(polled, 2, -1) > 0)
            syscall(SYS_pidfd_send_signal, self, SIGKILL, NULL, 0);
        _exit(EXIT_SUCCESS);
    }
    close(self);
}

static _Noreturn void become_origin(const struct launcher_ssh_role *role)
{
    static struct bootstrap_start start;
    static char **hosts;
    end_with_session();
    require(bootstrap_start_receive(STDIN_FILENO, &start) && command_receive_list(STDIN_FILENO, &hosts));
    for (unsigned node = 0; node < JOB_MAX_NODES && hosts[node]; node++)
        supervisor_set_host(node, hosts[node]);
    const char *refusal = bootstrap_start_adopt(&start);
    if (refusal)
        COMMAND_FAIL("node 0 (%s) is refused: %s", role->name, refusal);
    if (chdir(start.folder) != 0)
        COMMAND_FAIL("node 0 (%s) cannot enter '%s': %s", role->name, start.folder, strerror(errno));
    const struct settings *settings = command_settings();
    if (role->node_count > 1) {
        int listener = bootstrap_address_open(&address, role->node_count, role->name);
        require(command_send(STDOUT_FILENO, &address, sizeof address));
        struct mesh_error error;
        bool whole = bootstrap_origin_gather(&address, listener,
                                             (struct bootstrap_launcher){.behind_ssh = true}, &error);
        require(command_send(STDOUT_FILENO, &error, sizeof error));
        if (!whole)
            exit(COMMAND_FAILED);
    }
    launcher_inheritance_adopt(&role->inheritance);
    launch_on_origin(settings, start.argv, role->node_count);
}

int launch_join_main(char **argv)
{
    if (*command_parse(&usage, argv) || isatty(STDIN_FILENO))
        COMMAND_FAIL("'openpop join' is for ssh to run: use openpop run --hosts");
    struct launcher_ssh_role role;
    require(command_write(STDOUT_FILENO, LAUNCHER_SSH_GREETING LAUNCHER_SSH_VERSION "\n",
                          strlen(LAUNCHER_SSH_GREETING LAUNCHER_SSH_VERSION "\n")) &&
            command_receive(STDIN_FILENO, &role, sizeof role));
    role.name[sizeof role.name - 1] = '\0';
    errno = EPROTO;
    require(role.node < role.node_count && role.node_count <= JOB_MAX_NODES);
    launcher_inheritance_adopt_niceness(&role.inheritance);
    if (role.node == 0)
        become_origin(&role);
    require(command_receive(STDIN_FILENO, &address, sizeof address));
    bootstrap_peer_serve(&address, role.node, NULL, STDOUT_FILENO);
}
