#include "ssh.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/compiler.h"
#include "command.h"
#include "hosts.h"
#include "options.h"
#include "origin.h"
#include "os/clock.h"
#include "wire.h"

#define NS_PER_MS 1000000
/* How long the last words of the other nodes get to arrive. */
#define PARTING_NS (2 * OS_NS_PER_SECOND)

static struct hosts hosts;
static struct session {
    pid_t process;
    int stream; /* ssh's input and output */
} sessions[SPAN_MAX_NODES];

/* The one thing that the remote shell reads. */
static char *remote_command(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        COMMAND_FAIL("cannot tell where the openpop command is: %s", strerror(errno));
    char *command = base_alloc(4 * strlen(path) + sizeof "exec '' join", 1);
    char *end = stpcpy(command, "exec '");
    for (const char *letter = path; *letter; letter++)
        end = *letter == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, letter, 1);
    stpcpy(end, "' join");
    free(path);
    return command;
}

static _Noreturn void become_ssh(const struct settings *settings, char *host)
{
    char *text = base_copy_string(settings->ssh), *rest;
    /* Twice the time-out, so that the origin is the first to notice a silent node. */
    char *alive = command_format("-oServerAliveCountMax=%d", settings->link_timeout_s);
    char *ours[] = {"-T", "-oBatchMode=yes", "-oServerAliveInterval=2", alive, host, remote_command(), NULL};
    char **words = base_alloc(strlen(text) + BASE_COUNT(ours), sizeof *words), **end = words;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        *end++ = word;
    memcpy(end, ours, sizeof ours);
    execvp(words[0], words);
    base_warn("cannot run '%s': %s", words[0], strerror(errno));
    _exit(COMMAND_NOT_FOUND);
}

/* The child dies with this process. */
static pid_t fork_helper(void)
{
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        COMMAND_FAIL("cannot start a process: %s", strerror(errno));
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(COMMAND_FAILED);
    return child;
}

static void open_session(const struct settings *settings, unsigned node)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        COMMAND_FAIL("cannot make a socket: %s", strerror(errno));
    sessions[node] = (struct session){fork_helper(), ends[0]};
    if (sessions[node].process == 0) {
        /* The terminal's signals are for the program. */
        setsid();
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        become_ssh(settings, hosts.names[node]);
    }
    close(ends[1]);
}

/* Returns 1 with a byte, 0 at the end, or -1 at the deadline. */
static int read_byte(unsigned node, uint64_t deadline_ns, char *byte)
{
    uint64_t now = os_clock_ns();
    struct pollfd polled = {.fd = sessions[node].stream, .events = POLLIN};
    if (now >= deadline_ns || poll(&polled, 1, (int)((deadline_ns - now) / NS_PER_MS)) <= 0)
        return -1;
    return read(polled.fd, byte, 1) == 1;
}

static void await_greeting(unsigned node, uint64_t deadline_ns)
{
    for (size_t matched = 0; matched < strlen(SSH_GREETING);) {
        char byte = 0;
        int count = read_byte(node, deadline_ns, &byte);
        if (count < 0)
            COMMAND_FAIL("node %u (%s) did not arrive with openpop " PACKAGE_VERSION
                         " (--join-timeout is %d s)",
                         node, hosts.names[node], settings_get()->join_timeout_s);
        if (count == 0)
            COMMAND_FAIL(
                "cannot start node %u (%s): it needs ssh without a password, and openpop at the same "
                "path as here",
                node, hosts.names[node]);
        matched = byte == SSH_GREETING[matched] ? matched + 1 : byte == SSH_GREETING[0];
    }
}

static void require(bool done, unsigned node)
{
    if (!done)
        COMMAND_FAIL("node %u (%s) was lost before the program started", node, hosts.names[node]);
}

static const char *without_user(const char *name)
{
    const char *at = strchr(name, '@');
    return at ? at + 1 : name;
}

static void send_role(unsigned node)
{
    struct ssh_role role = {.node = node, .node_count = hosts.count};
    (void)snprintf(role.name, sizeof role.name, "%s", without_user(hosts.names[node]));
    require(wire_send(sessions[node].stream, &role, sizeof role), node);
}

static void invite_members(const struct contact *contact)
{
    for (unsigned node = 1; node < hosts.count; node++) {
        send_role(node);
        require(wire_send(sessions[node].stream, contact, sizeof *contact), node);
    }
}

static void close_sessions(void)
{
    uint64_t deadline_ns = os_clock_ns() + PARTING_NS;
    for (unsigned node = 1; node < hosts.count; node++) {
        char byte;
        while (read_byte(node, deadline_ns, &byte) > 0) {
        }
        /* ssh closes its output before it has passed on the last of the errors. */
        while (waitpid(sessions[node].process, NULL, WNOHANG) == 0) {
            if (os_clock_ns() >= deadline_ns)
                kill(sessions[node].process, SIGKILL);
            usleep(1000);
        }
    }
}

static void copy_stream(int from, int to)
{
    static char block[1 << 16];
    ssize_t count;
    while ((count = read(from, block, sizeof block)) > 0) {
        if (!wire_write(to, block, (size_t)count)) {
            /* The reader of a pipeline has gone, or the program has stopped reading. */
            if (to == STDOUT_FILENO)
                COMMAND_FAIL("cannot write to standard output: %s", strerror(errno));
            return;
        }
    }
}

static void report_signal(int number)
{
    static const char message[] = "openpop: the launcher got a signal; ending the job\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    (void)raise(number);
}

static _Noreturn void stand_in_for_origin(char **argv)
{
    static struct contact contact;
    int stream = sessions[0].stream, status = 0;
    send_role(0);
    require(wire_send_start(stream, argv[0], argv), 0);
    /* An origin that gives no contact has said why. */
    if (hosts.count > 1 && !wire_receive(stream, &contact, sizeof contact))
        hosts.count = 1;
    invite_members(&contact);
    net_mesh_forget_secret(&contact.secret);
    if (fork_helper() == 0) {
        copy_stream(STDIN_FILENO, stream);
        shutdown(stream, SHUT_WR);
        _exit(EXIT_SUCCESS);
    }
    struct sigaction report = {.sa_handler = report_signal, .sa_flags = SA_RESETHAND}, before;
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < BASE_COUNT(endings); i++) {
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &report, NULL);
    }
    copy_stream(stream, STDOUT_FILENO);
    require(waitpid(sessions[0].process, &status, 0) > 0, 0);
    close_sessions();
    if (!WIFEXITED(status))
        COMMAND_FAIL("the connection to node 0 (%s) was lost; ending the job", hosts.names[0]);
    exit(WEXITSTATUS(status));
}

static void read_hosts(const struct settings *settings)
{
    if (settings->hosts && settings->host_file)
        COMMAND_FAIL("--hosts and --hostfile are both given: use one");
    if (settings->hosts)
        hosts_from_list(&hosts, settings->hosts);
    else
        hosts_from_file(&hosts, settings->host_file);
    if ((unsigned)settings->nodes > hosts.count)
        COMMAND_FAIL("-n %d needs as many different hosts, and there are %u", settings->nodes, hosts.count);
    if (settings->nodes)
        hosts.count = (unsigned)settings->nodes;
    /* The program may run `openpop run` itself. */
    unsetenv(OPTIONS_HOSTS_VARIABLE);
    unsetenv(OPTIONS_HOST_FILE_VARIABLE);
}

unsigned ssh_gather(const struct settings *settings, char **argv)
{
    static struct contact contact;
    if (!settings->hosts && !settings->host_file)
        return 0;
    read_hosts(settings);
    command_fill_closed_streams();
    bool is_origin = contact_is_this_machine(hosts.names[0]);
    if (!is_origin)
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    uint64_t deadline_ns = os_clock_ns() + (uint64_t)settings->join_timeout_s * OS_NS_PER_SECOND;
    for (unsigned node = is_origin; node < hosts.count; node++)
        open_session(settings, node);
    for (unsigned node = is_origin; node < hosts.count; node++)
        await_greeting(node, deadline_ns);
    if (!is_origin)
        stand_in_for_origin(argv);
    if (hosts.count > 1) {
        int listener = contact_open(&contact, hosts.count, hosts.names[0]);
        invite_members(&contact);
        origin_gather(&contact, listener, (struct origin_launcher){.after_job = close_sessions});
    }
    return hosts.count;
}
