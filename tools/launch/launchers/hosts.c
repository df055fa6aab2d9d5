#include "tools/launch/launchers/hosts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/launch/launchers/ranges.h"

#define MAX_FILE_SIZE (1 << 20)
/* With repeats: PBS and LSF name a host once for each slot. */
#define MAX_NAMES 100000
/* From here on, the number in HOST:N looks more like a port than a count of slots. */
#define LOWEST_LIKELY_PORT 1024
#define BLANKS " \t"
#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define SSH_SCHEME "ssh://"
#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_NO_BREAK_SPACE "\xc2\xa0"

/* A word that names hosts, and what the words after it say of them. */
struct entry {
    const char *word;
    const char *user; /* or NULL */
    unsigned port;
    unsigned long slots; /* after a colon; or 0 */
};

struct reader {
    struct launcher_hosts *hosts;
    char place[400];
    struct entry entry;
    unsigned long slots[JOB_MAX_NODES]; /* by host, the last after a colon */
    bool warned;
    unsigned names;
    unsigned lines;         /* that name a host */
    unsigned address_lines; /* that give an address and then a name, as /etc/hosts does */
};

static bool consists_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

static bool is_name(const char *text)
{
    return consists_of(text, NAME_LETTERS) && *text != '-' && !consists_of(text, DIGITS ".-");
}

static bool is_user(const char *text)
{
    return consists_of(text, NAME_LETTERS) && *text != '-';
}

static bool is_address(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

static _Noreturn void refuse_entry(const struct reader *reader)
{
    COMMAND_FAIL(
        "%s: '%.300s' is not a host: use a name, an address or a range such as n[01-04,7], with USER@ "
        "before it or slots=N after it if you like",
        reader->place, reader->entry.word);
}

static unsigned port_in(const struct reader *reader, const char *text)
{
    unsigned long port = consists_of(text, DIGITS) ? strtoul(text, NULL, 10) : 0;
    if (port == 0 || port > UINT16_MAX)
        COMMAND_FAIL("%s: '%.300s' is not a port: use a number from 1 to 65535", reader->place, text);
    return (unsigned)port;
}

/* MPICH's HOST:N counts slots. Says so where a port may have been meant. */
static void check_slots(struct reader *reader, unsigned host)
{
    static const char advice[] = "for a port, write " SSH_SCHEME "HOST:PORT or add port=PORT";
    unsigned long slots = reader->entry.slots, before = reader->slots[host];
    const char *name = reader->hosts->names[host];
    if (!slots)
        return;
    bool differs = before && before != slots;
    if (differs && BASE_MAX(slots, before) >= LOWEST_LIKELY_PORT)
        COMMAND_FAIL("%s: %s:%lu and %s:%lu would be one node, since the number counts slots: %s",
                     reader->place, name, before, name, slots, advice);
    if (!reader->warned && (differs || slots >= LOWEST_LIKELY_PORT)) {
        base_warn("%s: %s:%lu is taken for a count of slots: %s", reader->place, name, slots, advice);
        reader->warned = true;
    }
    reader->slots[host] = slots;
}

static void add_host(const char *host, void *context)
{
    struct reader *reader = context;
    struct launcher_hosts *hosts = reader->hosts;
    const struct entry *entry = &reader->entry;
    if (!is_name(host) && !is_address(host))
        refuse_entry(reader);
    if (++reader->names > MAX_NAMES)
        COMMAND_FAIL("%s: a list may have %d names at most, repeats included", reader->place, MAX_NAMES);
    char *name = entry->user ? command_format("%s@%s", entry->user, host) : base_copy_string(host);
    unsigned at = 0;
    while (at < hosts->count && (hosts->ports[at] != entry->port || strcasecmp(hosts->names[at], name) != 0))
        at++;
    if (at == JOB_MAX_NODES)
        COMMAND_FAIL("%s: a job has %d nodes at most, and '%s' is one more", reader->place, JOB_MAX_NODES,
                     name);
    if (at < hosts->count) {
        free(name);
    } else {
        hosts->names[at] = name;
        hosts->ports[hosts->count++] = entry->port;
    }
    check_slots(reader, at);
}

/* Cuts ":N" off, and returns N or NULL. MVAPICH may add ":DEVICE". */
static char *cut_number(char *host)
{
    char *bracket = strrchr(host, ']'), *colon = strchr(bracket ? bracket : host, ':');
    if (!colon || is_address(host))
        return NULL;
    char *end = colon + 1 + strspn(colon + 1, DIGITS);
    if (end == colon + 1 || (*end && (*end != ':' || !is_name(end + 1))))
        return NULL;
    *colon = *end = '\0';
    return colon + 1;
}

/* Takes [ssh://|SLOTS*][USER@]HOST[:N]. */
static void add_entry(struct reader *reader)
{
    struct entry *entry = &reader->entry;
    if (!entry->word)
        return;
    char *copy = base_copy_string(entry->word), *host = copy;
    size_t digits = strspn(host, DIGITS);
    bool is_uri = command_starts_with(host, SSH_SCHEME);
    host += is_uri ? strlen(SSH_SCHEME) : digits && host[digits] == '*' ? digits + 1 : 0;
    if (strchr(host, '@')) {
        if (entry->user)
            COMMAND_FAIL("%s: '%.300s' has two users", reader->place, entry->word);
        entry->user = strsep(&host, "@");
    }
    const char *number = cut_number(host);
    if (number && is_uri)
        entry->port = port_in(reader, number);
    else if (number)
        entry->slots = strtoul(number, NULL, 10);
    if (entry->user && !is_user(entry->user))
        refuse_entry(reader);
    if (*host == '[' && host[strlen(host) - 1] == ']') {
        host[strlen(host) - 1] = '\0';
        if (!is_address(host + 1))
            refuse_entry(reader);
        add_host(host + 1, reader);
    } else if (!launcher_ranges_expand(host, add_host, reader)) {
        refuse_entry(reader);
    }
    free(copy);
    *entry = (struct entry){0};
}

/* `keys` has a space before and after each. */
static bool is_among(const char *key, const char *keys)
{
    char *spaced = command_format(" %s ", key);
    bool found = strcasestr(keys, spaced);
    free(spaced);
    return found;
}

/* KEY=VALUE, as Open MPI, MPICH and Torque write it after a host. */
static void take_attribute(struct reader *reader, char *word)
{
    struct entry *entry = &reader->entry;
    const char *key = strsep(&word, "="), *value = word;
    if (!entry->word)
        COMMAND_FAIL("%s: '%.100s=%.200s' follows no host", reader->place, key, value);
    bool is_count = is_among(key, " slots max_slots max-slots slots_max slots-max count cpu np ncpus ");
    if (is_among(key, " user username user_name user-name "))
        entry->user = value;
    else if (is_among(key, " port "))
        entry->port = port_in(reader, value);
    else if (is_count ? !consists_of(value, DIGITS) : !is_among(key, " binding ifhn "))
        COMMAND_FAIL("%s: '%.100s=%.200s' cannot follow '%.300s': use slots=N, user=NAME or port=N",
                     reader->place, key, value, entry->word);
}

/* Removes the blanks around "=", so that "slots = 4" is one word. */
static void close_up_equals(char *line)
{
    char *end = line;
    for (const char *next = line; *next; next++) {
        bool blank = *next == ' ' || *next == '\t';
        if (!blank || !((end > line && end[-1] == '=') || next[strspn(next, " \t")] == '='))
            *end++ = *next;
        if (blank)
            next += strspn(next, " \t") - 1;
    }
    *end = '\0';
}

/* Grid Engine writes "HOST SLOTS QUEUE@HOST PROCESSORS". Cuts such a line after its host. LSF's "HOST SLOTS
 * HOST SLOTS" looks the same if the second host has a user. */
static void cut_grid_engine_columns(char *line)
{
    char host[256], queue[256], queue_host[256], processors[16] = "";
    int host_end = 0;
    if (sscanf(line, "%255s%n %*[0-9] %255[^@ \t]@%255s %15s", host, &host_end, queue, queue_host,
               processors) < 3)
        return;
    host[strcspn(host, ".")] = queue_host[strcspn(queue_host, ".")] = '\0';
    const char *suffix = strrchr(queue, '.');
    if (strcasecmp(host, queue_host) == 0 || (suffix && strcmp(suffix, ".q") == 0) ||
        is_among(processors, " UNDEFINED <NULL> "))
        line[host_end] = '\0';
}

static void add_words(struct reader *reader, char *line)
{
    unsigned words = 0;
    bool may_be_count = false;
    for (char *word = line, *next; *(word += strspn(word, BLANKS)) && strncmp(word, "//", 2) != 0;
         word = next) {
        /* MPICH's bindings have commas of their own. */
        bool is_binding = strncasecmp(word, "binding=", strlen("binding=")) == 0;
        char *end = is_binding ? word + strcspn(word, BLANKS) : launcher_ranges_end(word);
        bool ends_entry = *end == ',';
        next = end + (*end != '\0');
        *end = '\0';
        bool is_count = may_be_count && consists_of(word, DIGITS);
        may_be_count = false;
        if (strchr(word, '=')) {
            take_attribute(reader, word);
        } else if (*word && !is_count) {
            reader->address_lines +=
                ++words == 2 && reader->entry.word && is_address(reader->entry.word) && is_name(word);
            add_entry(reader);
            reader->entry.word = word;
            may_be_count = !ends_entry;
        }
        if (ends_entry)
            add_entry(reader);
    }
    add_entry(reader);
    reader->lines += words > 0;
}

static void add_line(struct reader *reader, char *line)
{
    line[strcspn(line, "#")] = '\0';
    for (char *space = line; (space = strstr(space, UTF8_NO_BREAK_SPACE));)
        memset(space, ' ', strlen(UTF8_NO_BREAK_SPACE));
    close_up_equals(line);
    /* An Ansible inventory's heading. With other groups, it is not clear which hosts are meant. */
    char group[64];
    int end = 0;
    if (sscanf(line, " [%63[^]]] %n", group, &end) == 1 && end && !line[end] && !is_address(group)) {
        if (strcmp(group, "all") != 0)
            COMMAND_FAIL("%s: '[%s]' is not a host: list the hosts without the headings of groups",
                         reader->place, group);
        return;
    }
    cut_grid_engine_columns(line);
    add_words(reader, line);
}

static void add_text(struct launcher_hosts *hosts, char *text, const char *source, bool numbered)
{
    struct reader reader = {.hosts = hosts};
    for (unsigned number = 1; *text; number++) {
        char *line = text;
        text += strcspn(text, "\r\n");
        size_t line_end = strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
        *text = '\0';
        text += line_end;
        (void)snprintf(reader.place, sizeof reader.place, numbered ? "%.300s, line %u" : "%.300s", source,
                       number);
        add_line(&reader, line + (command_starts_with(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0));
    }
    if (hosts->count == 0)
        COMMAND_FAIL("%s names no host", source);
    if (reader.lines > 1 && reader.address_lines == reader.lines)
        COMMAND_FAIL(
            "%s has an address and a name on each line, as /etc/hosts does: keep one of them, or put a "
            "comma between two hosts",
            source);
}

void launcher_hosts_from_list(struct launcher_hosts *hosts, const char *list)
{
    char *text = base_copy_string(list);
    add_text(hosts, text, "--hosts", false);
    free(text);
}

/* Replaces the text by its UTF-8 form, and updates the size. Leaves both as they are if that fails. */
static void convert_utf16(char *text, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return;
    size_t left = *size, room = MAX_FILE_SIZE;
    char *converted = base_alloc(room + 1, 1), *in = text, *out = converted;
    if (iconv(converter, &in, &left, &out, &room) != (size_t)-1) {
        *size = (size_t)(out - converted);
        memcpy(text, converted, *size + 1);
    }
    iconv_close(converter);
    free(converted);
}

void launcher_hosts_from_file(struct launcher_hosts *hosts, const char *path)
{
    char *text = base_alloc(MAX_FILE_SIZE + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
    if (!file || ferror(file))
        COMMAND_FAIL("cannot read the host file '%s': %s", path, strerror(errno));
    (void)fclose(file);
    if (size > MAX_FILE_SIZE)
        COMMAND_FAIL("the host file '%s' is larger than 1 MiB", path);
    /* Windows PowerShell saves UTF-16. Its byte order mark starts with a byte that UTF-8 never has. */
    if ((unsigned char)*text >= 0xfe)
        convert_utf16(text, &size);
    if (strlen(text) != size)
        COMMAND_FAIL("the host file '%s' is not text: save it as UTF-8", path);
    add_text(hosts, text, path, true);
    free(text);
}
