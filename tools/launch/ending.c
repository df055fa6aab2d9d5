#include "tools/launch/ending.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "runtime/topo/quota.h"
#include "tools/command/command.h"
#include "tools/launch/address.h"
#include "tools/launch/control.h"

#define NODE_WORD "node "
#define FILE_SIZE (JOB_LAUNCH_PROCESS_OFFSET + sizeof(struct job_launch_process))

/* By child. */
static int descriptors[JOB_MAX_NODES];
static char *files[JOB_MAX_NODES];
static unsigned file_count, own_file;

static long long kills_before;
static char hosts[JOB_MAX_NODES][ADDRESS_NAME_SIZE];

static void add_file(int descriptor)
{
    void *file = MAP_FAILED;
    if (descriptor >= 0 && ftruncate(descriptor, FILE_SIZE) == 0)
        file = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (file == MAP_FAILED)
        COMMAND_FAIL("cannot store the job's description in a memfd: %s", strerror(errno));
    descriptors[file_count] = descriptor;
    files[file_count++] = file;
}

static struct freestanding_words *words_of(unsigned child)
{
    return (void *)(files[child] + JOB_LAUNCH_WORDS_OFFSET);
}

const struct freestanding_words *ending_prepare(unsigned child)
{
    if (!file_count)
        kills_before = topo_quota_memory("").kills;
    if (child == file_count)
        add_file(memfd_create("openpop-job", MFD_CLOEXEC));
    return words_of(child);
}

static void leave_words(bool second_hand, const char *text)
{
    if (!*words_of(own_file)->text)
        *words_of(own_file) = ending_because(second_hand, text).words;
    _exit(COMMAND_FAILED);
}

void ending_become(unsigned child)
{
    for (unsigned other = 0; other < file_count; other++) {
        if (other != child)
            close(descriptors[other]);
    }
    own_file = child;
    command_failure_handler = leave_words;
}

int ending_descriptor(void)
{
    return descriptors[own_file];
}

struct job_launch_process *ending_process(void)
{
    return (void *)(files[own_file] + JOB_LAUNCH_PROCESS_OFFSET);
}

void ending_forget(void)
{
    while (file_count > 0)
        close(descriptors[--file_count]);
}

bool ending_send_files(int link)
{
    return control_send_descriptors(link, descriptors, file_count);
}

bool ending_receive_files(int link, unsigned count)
{
    int received[JOB_MAX_NODES];
    if (!control_receive_descriptors(link, received, count))
        return false;
    for (unsigned child = 0; child < count; child++)
        add_file(received[child]);
    return true;
}

struct ending ending_of(unsigned node, int status, const struct freestanding_words *words)
{
    struct ending ending = {.status = status, .words = *words};
    ending.words.text[sizeof ending.words.text - 1] = '\0';
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        return ending;
    /* The kernel does not say whom it has killed, only how many. */
    struct topo_quota_memory memory = topo_quota_memory("");
    if (memory.kills <= kills_before)
        return ending;
    char limit[64] = "";
    if (memory.limit)
        (void)snprintf(limit, sizeof limit, ": its control group may use %lld MiB", memory.limit >> 20);
    ending.words.second_hand = false;
    (void)snprintf(ending.words.text, sizeof ending.words.text, "node %u ran out of memory and was killed%s",
                   node, limit);
    return ending;
}

struct ending ending_because(bool second_hand, const char *text)
{
    struct ending ending = {.status = W_EXITCODE(COMMAND_FAILED, 0), .words.second_hand = second_hand};
    (void)snprintf(ending.words.text, sizeof ending.words.text, "%s", text);
    return ending;
}

enum ending_weight ending_weigh(const struct ending *ending)
{
    if (*ending->words.text)
        return ending->words.second_hand ? ENDING_SECOND_HAND : ENDING_CAUSE;
    if (WIFSIGNALED(ending->status))
        return ENDING_CAUSE;
    /* With status 0 the origin has let it go, as when the program executes another. */
    return ending->status ? ENDING_BARE_STATUS : ENDING_NO_FAILURE;
}

void ending_set_host(unsigned node, const char *host)
{
    (void)snprintf(hosts[node], sizeof hosts[node], "%s", host);
}

/* Steps past the next "node N" and returns N; or to the end, and returns -1. */
static long next_node(const char **text)
{
    for (const char *word; (word = strstr(*text, NODE_WORD));) {
        *text = word + strlen(NODE_WORD);
        if (isdigit((unsigned char)**text)) {
            char *end;
            long node = strtol(*text, &end, 10);
            *text = end;
            return node;
        }
    }
    *text += strlen(*text);
    return -1;
}

const char *ending_with_hosts(const char *text)
{
    static char named[2048];
    size_t length = 0;
    *named = '\0';
    while (*text && length < sizeof named) {
        const char *part = text;
        long node = next_node(&text);
        bool known = node >= 0 && node < JOB_MAX_NODES && *hosts[node] && strncmp(text, " (", 2) != 0;
        length += (size_t)snprintf(named + length, sizeof named - length, "%.*s%s%s%s", (int)(text - part),
                                   part, known ? " (" : "", known ? hosts[node] : "", known ? ")" : "");
    }
    return named;
}

static bool names_node(const char *text, unsigned node)
{
    while (*text) {
        if (next_node(&text) == node)
            return true;
    }
    return false;
}

void ending_report(unsigned node, const struct ending *ending)
{
    const char *words = ending->words.text;
    int status = ending->status;
    char *text;
    if (*words && (node == 0 || names_node(words, node)))
        text = command_format("%s", words);
    else if (*words)
        text = command_format("node %u: %s", node, words);
    else if (WIFSIGNALED(status))
        text = command_format("node %u died of signal %d (%s); ending the job", node, WTERMSIG(status),
                              strsignal(WTERMSIG(status)));
    else
        text = command_format("node %u ended with status %d; ending the job", node, WEXITSTATUS(status));
    base_warn("%s", ending_with_hosts(text));
    free(text);
}
