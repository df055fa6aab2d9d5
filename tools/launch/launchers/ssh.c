#include "tools/launch/launchers/ssh.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/command/process.h"
#include "tools/launch/bootstrap/origin.h"
#include "tools/launch/bootstrap/start.h"
#include "tools/launch/launchers/hosts.h"
#include "tools/launch/supervisor/exit.h"

/* How long the last output of the other nodes may take to arrive. */
#define CLOSING_NS (2 * BASE_NS_PER_SECOND)
/* What ssh ends with when the connection fails, or its command is killed. */
#define SSH_FAILED 255

static struct launcher_hosts hosts;
static struct launcher_inheritance inheritance;
static struct session {
    pid_t process;
    int stream;      /* ssh's input and output */
    size_t matched;  /* of the greeting */
    char line[1024]; /* its version, and later any error message */
    size_t length;
    bool greeted;
} sessions[JOB_MAX_NODES];

/* The only text that the remote shell parses, so the path is quoted. */
static char *remote_command(void)
{
    const char *path = command_own_path();
    char *command = base_alloc(4 * strlen(path) + sizeof "exec '' join", 1);
    char *end = stpcpy(command, "exec '");
    for (const char *letter = path; *letter; letter++)
        end = *letter == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, letter, 1);
    stpcpy(end, "' join");
    return command;
}

static _Noreturn void become_ssh(const struct settings *settings, unsigned node)
{
    char *host = hosts.names[node];
    char *text = base_copy_string(settings->ssh), *rest;
    /* Twice the time-out, so that the origin is the first to notice a silent node. */
    char *alive = command_format("-oServerAliveCountMax=%d", settings->link_timeout_s);
    char *ours[] = {"-T", "-oBatchMode=yes", "-oServerAliveInterval=2", alive, host, remote_command(), NULL};
    char **words = base_alloc(strlen(text) + 2 + BASE_COUNT(ours), sizeof *words), **end = words;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        *end++ = word;
    if (hosts.ports[node]) {
        *end++ = "-p";
        *end++ = command_format("%u", hosts.ports[node]);
    }
    memcpy(end, ours, sizeof ours);
    execvp(words[0], words);
    base_warn("cannot run '%s': %s", words[0], strerror(errno));
    _exit(COMMAND_NOT_FOUND);
}

/* The child dies with this process. */
static pid_t fork_helper(void)
{
    pid_t parent = getpid(), child = command_fork();
    if (child == 0 && !command_die_with(parent))
        _exit(COMMAND_FAILED);
    return child;
}

static void open_session(const struct settings *settings, unsigned node)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        COMMAND_FAIL("cannot make a socket: %s", strerror(errno));
    sessions[node] = (struct session){.process = fork_helper(), .stream = ends[0]};
    if (sessions[node].process == 0) {
        /* The terminal's signals are for the program. */
        setsid();
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        become_ssh(settings, node);
    }
    close(ends[1]);
}

/* Waits for output from the nodes from `first` up to `end`. Returns the lowest that has some, or `end`. */
static unsigned await_output(unsigned first, unsigned end, uint64_t deadline_ns)
{
    struct pollfd polled[JOB_MAX_NODES];
    for (unsigned node = first; node < end; node++)
        polled[node] = (struct pollfd){.fd = sessions[node].stream, .events = POLLIN};
    int left_ms = command_ms_until(deadline_ns);
    if (left_ms == 0 || poll(&polled[first], end - first, left_ms) <= 0)
        return end;
    while (first < end && !polled[first].revents)
        first++;
    return first;
}

static void require(bool done, unsigned node)
{
    if (!done)
        COMMAND_FAIL("node %u (%s) has died before the program started", node, hosts.names[node]);
}

/* Returns whether the line is whole. */
static bool add_to_line(struct session *session, char byte)
{
    if (byte != '\n' && session->length < sizeof session->line - 1)
        session->line[session->length++] = byte;
    session->line[session->length] = '\0';
    return byte == '\n';
}

static void read_greeting(unsigned node)
{
    struct session *session = &sessions[node];
    char byte = 0;
    /* After its greeting a node sends nothing until it has its role. */
    require(!session->greeted, node);
    if (read(session->stream, &byte, 1) != 1)
        COMMAND_FAIL("cannot start node %u (%s): it needs ssh without a password, and openpop at the same "
                     "path as here",
                     node, hosts.names[node]);
    if (session->matched < strlen(LAUNCHER_SSH_GREETING))
        session->matched = byte == LAUNCHER_SSH_GREETING[session->matched] ? session->matched + 1
                                                                           : byte == LAUNCHER_SSH_GREETING[0];
    else
        session->greeted = add_to_line(session, byte);
    if (session->greeted && strcmp(session->line, LAUNCHER_SSH_VERSION) != 0)
        COMMAND_FAIL("node %u (%s) is refused: it has openpop %s, and this machine " LAUNCHER_SSH_VERSION,
                     node, hosts.names[node], session->line);
}

static void await_greetings(unsigned first, int timeout_s)
{
    uint64_t deadline_ns = base_clock_ns() + (uint64_t)timeout_s * BASE_NS_PER_SECOND;
    for (unsigned late = first; late < hosts.count; late++) {
        while (!sessions[late].greeted) {
            unsigned node = await_output(first, hosts.count, deadline_ns);
            if (node == hosts.count)
                COMMAND_FAIL("node %u (%s) did not arrive within %d s (--join-timeout)", late,
                             hosts.names[late], timeout_s);
            read_greeting(node);
        }
    }
}

/* Prints the message that a node could not send to the origin, if there is one. */
static bool relay_error(unsigned node, uint64_t deadline_ns)
{
    struct session *session = &sessions[node];
    session->length = 0;
    for (char byte;
         await_output(node, node + 1, deadline_ns) == node && read(session->stream, &byte, 1) == 1;) {
        if (add_to_line(session, byte))
            return dprintf(STDERR_FILENO, "%s\n", session->line) > 0;
    }
    return false;
}

static _Noreturn void fail_to_gather(struct mesh_error *error)
{
    error->text[sizeof error->text - 1] = '\0';
    /* The node's own message is the better one, and ssh may still be passing it on. */
    if (error->peer > 0 && error->peer < hosts.count &&
        relay_error(error->peer, base_clock_ns() + BASE_NS_PER_SECOND))
        exit(COMMAND_FAILED);
    COMMAND_FAIL("%s", supervisor_with_hosts(error->text));
}

static const char *without_user(const char *name)
{
    const char *at = strchr(name, '@');
    return at ? at + 1 : name;
}

static void send_role(unsigned node)
{
    struct launcher_ssh_role role = {.node = node, .node_count = hosts.count, .inheritance = inheritance};
    (void)snprintf(role.name, sizeof role.name, "%s", without_user(hosts.names[node]));
    require(command_send(sessions[node].stream, &role, sizeof role), node);
}

static void send_address(const struct bootstrap_address *address)
{
    for (unsigned node = 1; node < hosts.count; node++) {
        send_role(node);
        require(command_send(sessions[node].stream, address, sizeof *address), node);
    }
}

static void close_sessions(void)
{
    uint64_t deadline_ns = base_clock_ns() + CLOSING_NS;
    for (unsigned node = 1; node < hosts.count; node++) {
        char byte;
        while (await_output(node, node + 1, deadline_ns) == node &&
               read(sessions[node].stream, &byte, 1) == 1) {
        }
        /* ssh closes its output before it has passed on the last of the errors. */
        while (waitpid(sessions[node].process, NULL, WNOHANG) == 0) {
            if (base_clock_ns() >= deadline_ns)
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
        if (!command_write(to, block, (size_t)count)) {
            if (to == STDOUT_FILENO)
                COMMAND_FAIL("cannot write to standard output: %s", strerror(errno));
            return; /* the program has closed its input */
        }
    }
}

static void report_signal(int number)
{
    static const char message[] = "openpop: the launcher got a signal; ending the job\n";
    (void)command_write(STDERR_FILENO, message, sizeof message - 1);
    (void)raise(number);
}

/* Returns the status of the origin's ssh. */
static int await_origin(void)
{
    int status = 0;
    require(waitpid(sessions[0].process, &status, 0) > 0, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SSH_FAILED;
}

/* An origin that has exited by itself has printed its own message. */
static void require_origin(bool done)
{
    if (done)
        return;
    shutdown(sessions[0].stream, SHUT_WR);
    require(errno != EPROTO && errno != ECANCELED && await_origin() != SSH_FAILED, 0);
    exit(COMMAND_FAILED);
}

static void gather_at_origin(void)
{
    static struct bootstrap_address address;
    int stream = sessions[0].stream;
    require_origin(command_receive(stream, &address, sizeof address));
    send_address(&address);
    mesh_forget_secret(&address.secret);

    unsigned first = await_output(0, hosts.count, UINT64_MAX);
    struct mesh_error error = {.peer = first};
    /* A node also exits when the origin fails, and then the origin's message is the one to show. */
    if (first == 0 || await_output(0, 1, base_clock_ns() + BASE_NS_PER_SECOND) == 0)
        require_origin(command_receive(stream, &error, sizeof error));
    else
        (void)snprintf(error.text, sizeof error.text, "node %u has died before the program started", first);
    if (*error.text)
        fail_to_gather(&error);
}

static _Noreturn void relay_for_origin(char **argv)
{
    int stream = sessions[0].stream;
    char *names[JOB_MAX_NODES + 1] = {0};
    memcpy(names, hosts.names, hosts.count * sizeof *names);
    send_role(0);
    require_origin(bootstrap_start_send(stream, argv[0], argv) && command_send_list(stream, names));
    if (hosts.count > 1)
        gather_at_origin();
    if (fork_helper() == 0) {
        copy_stream(STDIN_FILENO, stream);
        shutdown(stream, SHUT_WR);
        _exit(EXIT_SUCCESS);
    }
    command_catch_termination(report_signal);
    copy_stream(stream, STDOUT_FILENO);
    int status = await_origin();
    /* That status is ssh's if node 1 reports the origin lost, and otherwise the program's own. */
    if (status == SSH_FAILED && hosts.count > 1 && relay_error(1, base_clock_ns() + 2 * CLOSING_NS))
        exit(COMMAND_FAILED);
    close_sessions();
    exit(status);
}

static void read_hosts(const struct settings *settings)
{
    if (settings->hosts && settings->host_file)
        COMMAND_FAIL("--hosts and --hostfile are both given: use one");
    if (settings->hosts)
        launcher_hosts_from_list(&hosts, settings->hosts);
    else
        launcher_hosts_from_file(&hosts, settings->host_file);
    if ((unsigned)settings->nodes > hosts.count)
        COMMAND_FAIL("-n %d needs as many different hosts, and there are %u", settings->nodes, hosts.count);
    if (settings->nodes)
        hosts.count = (unsigned)settings->nodes;
    /* An `openpop run` inside the job must not start on these hosts again. */
    unsetenv("OPENPOP_HOSTS");
    unsetenv("OPENPOP_HOSTFILE");
}

unsigned launcher_ssh_gather(const struct settings *settings, char **argv)
{
    static struct bootstrap_address address;
    if (!settings->hosts && !settings->host_file)
        return 0;
    inheritance = launcher_inheritance_here();
    read_hosts(settings);
    command_allow_descriptors(hosts.count);
    command_fill_closed_streams();
    bool is_origin = !hosts.ports[0] && bootstrap_address_is_this_machine(hosts.names[0]);
    if (!is_origin)
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    static int liveness[JOB_MAX_NODES] = {-1};
    for (unsigned node = is_origin; node < hosts.count; node++) {
        open_session(settings, node);
        liveness[node] = sessions[node].stream;
        supervisor_set_host(node, hosts.names[node]);
    }
    await_greetings(is_origin, settings->join_timeout_s);
    if (!is_origin)
        relay_for_origin(argv);
    if (hosts.count > 1) {
        int listener = bootstrap_address_open(&address, hosts.count, hosts.names[0]);
        send_address(&address);
        struct bootstrap_launcher launcher = {.after_job = close_sessions, .liveness = liveness};
        struct mesh_error error;
        if (!bootstrap_origin_gather(&address, listener, launcher, &error))
            fail_to_gather(&error);
    }
    return hosts.count;
}
