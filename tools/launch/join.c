/* `openpop join`: what ssh runs on each host (ssh.h). */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/ending.h"
#include "tools/launch/member.h"
#include "tools/launch/origin.h"
#include "tools/launch/run.h"
#include "tools/launch/ssh.h"
#include "tools/launch/wire.h"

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

static struct address contact;
static char **hosts;

/* A launcher that hangs up has said why. */
static void require(bool done)
{
    if (!done && (errno == EPIPE || errno == ECONNRESET))
        exit(COMMAND_FAILED);
    if (!done)
        COMMAND_FAIL("%s cannot understand the launcher: %s", address_host_name(), strerror(errno));
}

/* sshd sends no signal when its client goes, but stops reading. The guard is no child of this process, which
 * may become the program and wait for its children. */
static void end_with_session(void)
{
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    pid_t child = fork();
    if (child == 0 && fork() == 0) {
        struct pollfd polled[] = {{.fd = self, .events = POLLIN}, {.fd = STDERR_FILENO}};
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        if (self >= 0 && poll(polled, 2, -1) > 0)
            syscall(SYS_pidfd_send_signal, self, SIGKILL, NULL, 0);
    }
    if (child == 0)
        _exit(EXIT_SUCCESS);
    if (child < 0)
        COMMAND_FAIL("cannot start a process on %s: %s", address_host_name(), strerror(errno));
    waitpid(child, NULL, 0);
    close(self);
}

static void name_hosts(void)
{
    for (unsigned node = 0; node < JOB_MAX_NODES && hosts[node]; node++)
        ending_set_host(node, hosts[node]);
}

static _Noreturn void become_origin(const struct ssh_role *role)
{
    static struct wire_start start;
    end_with_session();
    require(wire_receive_start(STDIN_FILENO, &start) && wire_receive_list(STDIN_FILENO, &hosts));
    const char *refusal = wire_adopt(&start);
    if (refusal)
        COMMAND_FAIL("node 0 (%s) is refused: %s", role->name, refusal);
    if (chdir(start.folder) != 0)
        COMMAND_FAIL("node 0 (%s) cannot enter '%s': %s", role->name, start.folder, strerror(errno));
    const struct settings *settings = command_settings();
    if (role->node_count > 1) {
        int listener = address_open(&contact, role->node_count, role->name);
        require(wire_send(STDOUT_FILENO, &contact, sizeof contact));
        struct mesh_error error;
        bool whole =
            origin_gather(&contact, listener,
                          (struct origin_launcher){.behind_ssh = true, .name_hosts = name_hosts}, &error);
        require(wire_send(STDOUT_FILENO, &error, sizeof error));
        if (!whole)
            exit(COMMAND_FAILED);
    }
    inheritance_adopt(&role->inheritance);
    run_here(settings, start.argv, role->node_count);
}

int launch_join_main(char **argv)
{
    if (*command_parse(&usage, argv) || isatty(STDIN_FILENO))
        COMMAND_FAIL("'openpop join' is for ssh to run: use openpop run --hosts");
    struct ssh_role role;
    require(wire_write(STDOUT_FILENO, SSH_GREETING SSH_VERSION "\n", strlen(SSH_GREETING SSH_VERSION "\n")) &&
            wire_receive(STDIN_FILENO, &role, sizeof role));
    role.name[sizeof role.name - 1] = '\0';
    errno = EPROTO;
    require(role.node < role.node_count && role.node_count <= JOB_MAX_NODES);
    inheritance_adopt_niceness(&role.inheritance);
    if (role.node == 0)
        become_origin(&role);
    require(wire_receive(STDIN_FILENO, &contact, sizeof contact));
    member_serve(&contact, role.node, STDOUT_FILENO);
}
