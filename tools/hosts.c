#include "hosts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/compiler.h"
#include "command.h"
#include "contact.h"

#define MAX_FILE_SIZE (1 << 20)
#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define UTF8_MARK "\xef\xbb\xbf"
#define UTF8_HARD_SPACE "\xc2\xa0"

static bool consists_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

static bool is_slot_count(const char *word)
{
    static const char *const keys[] = {"slots=", "max_slots=", "max-slots=", "cpu="};
    for (size_t i = 0; i < BASE_COUNT(keys); i++) {
        if (strncasecmp(word, keys[i], strlen(keys[i])) == 0)
            return consists_of(word + strlen(keys[i]), DIGITS);
    }
    return false;
}

static bool is_name(const char *text)
{
    return consists_of(text, NAME_LETTERS) && *text != '-' && !consists_of(text, DIGITS);
}

/* Takes off ":SLOTS" and the brackets of an IPv6 address. Returns whether a host is left. */
static bool trim_host(char *host)
{
    struct in6_addr address;
    char *colon = strrchr(host, ':');
    if (colon && colon > host && (colon == strchr(host, ':') || colon[-1] == ']') &&
        consists_of(colon + 1, DIGITS))
        *colon = '\0';
    size_t length = strlen(host);
    if (*host == '[' && host[length - 1] == ']') {
        memmove(host, host + 1, length - 2);
        host[length - 2] = '\0';
    }
    return length < CONTACT_NAME_SIZE && (is_name(host) || inet_pton(AF_INET6, host, &address) == 1);
}

static void add_host(struct hosts *hosts, const char *word, const char *place)
{
    char *name = base_copy_string(word), *at = strchr(name, '@');
    bool sound_user = !at || (at > name && *name != '-' && name + strspn(name, NAME_LETTERS) == at);
    if (!sound_user || !trim_host(at ? at + 1 : name))
        COMMAND_FAIL("%s: '%.300s' is not a host: use a name or an address, with USER@ before it or slots=N "
                     "after it if you like",
                     place, word);
    for (unsigned i = 0; i < hosts->count; i++) {
        if (strcasecmp(hosts->names[i], name) == 0) {
            free(name);
            return;
        }
    }
    if (hosts->count == SPAN_MAX_NODES)
        COMMAND_FAIL("%s: a job has %d nodes at most, and '%s' is one more", place, SPAN_MAX_NODES, name);
    hosts->names[hosts->count++] = name;
}

/* So that "slots = 4" is one word. */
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

/* Commas part hosts. Blanks do not, so that a title or a line of /etc/hosts is not taken for several. */
static void add_line(struct hosts *hosts, char *line, const char *place)
{
    line[strcspn(line, "#")] = '\0';
    for (char *space; (space = strstr(line, UTF8_HARD_SPACE));)
        memset(space, ' ', strlen(UTF8_HARD_SPACE));
    close_up_equals(line);
    while (line) {
        char *entry = strsep(&line, ","), *rest;
        const char *host = strtok_r(entry, " \t", &rest);
        if (!host)
            continue;
        add_host(hosts, host, place);
        for (const char *word; (word = strtok_r(NULL, " \t", &rest));) {
            if (!is_slot_count(word))
                COMMAND_FAIL("%s: '%.300s' cannot follow '%s': use slots=N, or a comma before another host",
                             place, word, host);
        }
    }
}

static void add_text(struct hosts *hosts, char *text, const char *source, bool numbered)
{
    for (unsigned number = 1; *text; number++) {
        char *line = text;
        text += strcspn(text, "\r\n");
        size_t ending = strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
        *text = '\0';
        text += ending;
        char *place = numbered ? command_format("%s, line %u", source, number) : base_copy_string(source);
        add_line(hosts, line + (strncmp(line, UTF8_MARK, 3) == 0 ? 3 : 0), place);
        free(place);
    }
    if (hosts->count == 0)
        COMMAND_FAIL("%s names no host", source);
}

void hosts_from_list(struct hosts *hosts, const char *list)
{
    char *text = base_copy_string(list);
    add_text(hosts, text, "--hosts", false);
    free(text);
}

/* Returns the new size. Only comments may hold anything but ASCII. */
static size_t narrow_utf16(char *text, size_t size)
{
    bool big_endian = memcmp(text, "\xfe\xff", 2) == 0;
    if (!big_endian && memcmp(text, "\xff\xfe", 2) != 0)
        return size;
    size_t count = 0;
    for (size_t at = 2; at + 1 < size; at += 2)
        text[count++] = (char)(text[at + !big_endian] ? '?' : text[at + big_endian]);
    text[count] = '\0';
    return count;
}

void hosts_from_file(struct hosts *hosts, const char *path)
{
    char *text = base_alloc(MAX_FILE_SIZE + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
    if (!file || ferror(file))
        COMMAND_FAIL("cannot read the host file '%s': %s", path, strerror(errno));
    (void)fclose(file);
    if (size > MAX_FILE_SIZE)
        COMMAND_FAIL("the host file '%s' is larger than 1 MiB", path);
    size = narrow_utf16(text, size);
    if (strlen(text) != size)
        COMMAND_FAIL("the host file '%s' is not text: save it as UTF-8", path);
    add_text(hosts, text, path, true);
    free(text);
}
