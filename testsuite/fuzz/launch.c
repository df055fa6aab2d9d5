/* What the `openpop` command reads before a program starts: handshakes, other nodes' messages, host files. */
#include "fuzz/fuzz.h"

#include <errno.h>
#include <setjmp.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/message.h"
#include "tools/launch/bootstrap/files.h"
#include "tools/launch/bootstrap/protocol.h"
#include "tools/launch/bootstrap/start.h"
#include "tools/launch/launchers/hosts.h"
#include "tools/launch/supervisor/exit.h"

enum target {
    HANDSHAKE,
    START,
    PLAN,
    HOSTS,
    WORDS,
    TARGETS
};

static struct tape tape;
static jmp_buf refusal;
static int file = -1;
static unsigned long outcomes[TARGETS][2];

static void fill_file(const void *bytes, size_t size)
{
    REQUIRE(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == (ssize_t)size);
    REQUIRE(lseek(file, 0, SEEK_SET) == 0);
}

/* Returns whether the stranger got as far as its proof. */
static bool try_handshake(void)
{
    static const struct mesh_secret secret = {"the job's secret, of 32 bytes..."};
    struct {
        struct mesh_hello hello;
        char rest[2 * MESH_PROOF_SIZE];
    } sent = {.hello = {.magic = "openpop"}};
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct mesh_handshake handshake = tape_below(&tape, 4) ? mesh_handshake_answer(ends[0], &secret, 0)
                                                           : mesh_handshake_call(ends[0], &secret, 1, 0);
    tape_damage(&tape, &sent, sizeof sent);
    bool got_far = false;
    for (size_t done = 0, size = tape_below(&tape, sizeof sent); done < size;) {
        size_t piece = 1 + tape_below(&tape, size - done);
        REQUIRE(write(ends[1], (char *)&sent + done, piece) == (ssize_t)piece);
        done += piece;
        got_far |= mesh_handshake_advance(&handshake) == MESH_HANDSHAKE_AWAITS_PROOF;
    }
    shutdown(ends[1], SHUT_WR);
    for (int step = 0; step < 4; step++)
        mesh_handshake_advance(&handshake);
    REQUIRE(handshake.state == MESH_HANDSHAKE_REFUSED || handshake.state == MESH_HANDSHAKE_BROKEN);
    close(ends[0]);
    close(ends[1]);
    return got_far;
}

static size_t size_of_list(char **list)
{
    size_t size = 0;
    for (; *list; list++)
        size += strlen(*list) + 1;
    return size;
}

static bool try_start(void)
{
    char *words[] = {"/a", "digest", "", "b", NULL}, bytes[256];
    fill_file("", 0);
    uint64_t limit = 1;
    REQUIRE(command_send(file, &limit, sizeof limit));
    for (int list = 0; list < 4; list++)
        REQUIRE(command_send_list(file, &words[tape_below(&tape, BASE_COUNT(words))]));
    size_t size = (size_t)pread(file, bytes, sizeof bytes, 0);
    tape_damage(&tape, bytes, size);
    fill_file(bytes, tape_below(&tape, 4) ? size : tape_below(&tape, size));

    struct bootstrap_start start = {0};
    char **files = NULL;
    bool whole = bootstrap_start_receive(file, &start) && command_receive_list(file, &files);
    REQUIRE(whole || errno == EPROTO || errno == EPIPE || errno == ECANCELED);
    if (whole) {
        REQUIRE(start.argv[0] && strlen(start.folder) + strlen(start.path) + size_of_list(start.argv) +
                                         size_of_list(start.environment) + size_of_list(files) <
                                     size);
        free((char *)bootstrap_files_difference(words, files));
    }
    while (command_skip(file)) {
    }
    free(start.argv);
    free(start.environment);
    free(files);
    return whole;
}

static void require_address(const struct mesh_address *address)
{
    REQUIRE(address->size <= sizeof address->storage && mesh_address_port(address) <= UINT16_MAX);
}

static bool try_plan(void)
{
    static struct bootstrap_plan plan;
    static struct bootstrap_report report;
    struct mesh_address address = mesh_address_loopback();
    struct bootstrap_address origin = {.node_count = 2,
                                       .join_timeout_s = 1,
                                       .link_timeout_s = 2,
                                       .address_count = 1,
                                       .addresses = {address}};
    tape_damage(&tape, &origin.node_count, 5 * sizeof origin.node_count);
    tape_damage(&tape, &origin, sizeof origin);
    if (!bootstrap_address_is_valid(&origin, 1))
        return false;
    for (unsigned i = 0; i < origin.address_count; i++)
        require_address(&origin.addresses[i]);

    report.addresses[0] = report.addresses[1] = address;
    report.refusal[0] = '\0';
    report.domain_count = 1;
    report.domains[0] = (struct job_domain){.node = 1, .cpu_count = 1, .cpus = {2}};
    tape_damage(&tape, &report.domain_count, sizeof(uint32_t) + sizeof(struct job_domain));
    tape_damage(&tape, report.addresses, sizeof report.addresses);
    if (!bootstrap_check_report(&report, 1, origin.node_count))
        return false;
    REQUIRE(report.domain_count * origin.node_count <= JOB_MAX_DOMAINS);

    plan.job.version = JOB_LAUNCH_VERSION;
    plan.job.node_count = plan.job.domain_count = plan.job.shard_count = 2;
    for (unsigned node = 0; node < 2; node++) {
        plan.job.domains[node] = (struct job_domain){.node = node, .cpu_count = 1, .cpus = {1}};
        plan.addresses[0][node] = plan.addresses[1][node] = address;
    }
    tape_damage(&tape, &plan.job, offsetof(struct job_launch, domains[2]));
    tape_damage(&tape, plan.addresses[1], 2 * sizeof address);
    if (!bootstrap_check_plan(&plan, origin.node_count))
        return false;
    for (unsigned i = 0; i < plan.job.domain_count; i++)
        REQUIRE(plan.job.domains[i].node < plan.job.node_count && plan.job.domains[i].cpu_count > 0);
    for (unsigned node = 0; node < plan.job.node_count; node++)
        require_address(&plan.addresses[1][node]);
    return true;
}

/* Of pieces, with a byte of any kind now and then. Returns its length. */
static size_t make_text(char *text, size_t room, const char *const *pieces, size_t piece_count)
{
    size_t length = 0;
    for (size_t left = tape_below(&tape, 4) ? tape_below(&tape, 8) : room; left > 0 && tape_has_more(&tape);
         left--) {
        size_t choice = tape_below(&tape, piece_count + 1);
        const char *piece = choice < piece_count ? pieces[choice] : NULL;
        if (length + (piece ? strlen(piece) : 1) >= room)
            break;
        if (piece)
            length = (size_t)(stpcpy(text + length, piece) - text);
        else
            text[length++] = (char)tape_bytes(&tape, 1);
    }
    text[length] = '\0';
    return length;
}

static void refuse(bool secondary, const char *text)
{
    REQUIRE(!secondary && *text);
    longjmp(refusal, 1);
}

static bool try_hosts(void)
{
    static const char *const pieces[] = {
        "a",        "node-7", "\n",         "\r\n",     "\r",       ",",        " ",
        "\t",       "#",      "@",          ":",        "4",        "[",        "]",
        "::1",      "=",      " slots=2",   "-",        "\xff\xfe", "\xfe\xff", "\xef\xbb\xbf",
        "\xc2\xa0", "[1-3]",  "[01,7]",     "*",        "//",       "ssh://",   ":22",
        " port=",   " user=", " 4 all.q@a", " binding="};
    static struct launcher_hosts hosts;
    static char text[512], path[64];
    while (hosts.count > 0)
        free(hosts.names[--hosts.count]);
    fill_file(text, make_text(text, sizeof text, pieces, BASE_COUNT(pieces)));
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (setjmp(refusal))
        return false;
    if (tape_below(&tape, 4))
        launcher_hosts_from_list(&hosts, text);
    else
        launcher_hosts_from_file(&hosts, path);
    REQUIRE(hosts.count > 0 && hosts.count <= JOB_MAX_NODES);
    /* ssh must not take a name for an option, nor a shell for more than a word. */
    for (unsigned i = 0; i < hosts.count; i++)
        REQUIRE(*hosts.names[i] && *hosts.names[i] != '-' && !strpbrk(hosts.names[i], " \t\r\n;$`'\"\\|&"));
    return true;
}

/* Returns whether a host was put in. */
static bool try_words(void)
{
    static const char *const pieces[] = {"node ", "node 0", "node 63", "node 64", "99999999999999999999",
                                         " (",    "%s"};
    char host[COMMAND_HOST_SIZE] = "", text[sizeof(struct freestanding_failure)];
    memset(host, 'h', tape_below(&tape, sizeof host));
    supervisor_set_host(0, host);
    make_text(text, sizeof text, pieces, BASE_COUNT(pieces));
    size_t length = strlen(supervisor_with_hosts(text));
    REQUIRE(length >= strlen(text));
    return length > strlen(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static bool (*const tries[TARGETS])(void) = {try_handshake, try_start, try_plan, try_hosts, try_words};
    if (file < 0) {
        file = memfd_create("input", 0);
        REQUIRE(file >= 0 && sodium_init() >= 0);
        command_failure_handler = refuse;
    }
    tape = (struct tape){bytes, bytes + size};
    size_t target = tape_below(&tape, TARGETS);
    outcomes[target][tries[target]()]++;
    return 0;
}

void fuzz_check_reach(void)
{
    for (unsigned target = 0; target < TARGETS; target++) {
        printf("target %u: %lu got through, %lu did not\n", target, outcomes[target][1], outcomes[target][0]);
        REQUIRE(outcomes[target][0] && outcomes[target][1]);
    }
}
