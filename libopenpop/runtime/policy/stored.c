#include "runtime/policy/stored.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/compiler.h"
#include "common/base/message.h"
#include "runtime/settings/scan.h"

#define LEAST_SPEED 0.000001

struct reader {
    const struct policy_stored_format *format;
    const char *path;
    FILE *in;
    char *line; /* without its newline; empty after the last */
    size_t room;
    unsigned number;
};

void policy_stored_ignore(const struct policy_stored_format *format, const char *path, const char *cause, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, cause);
    (void)vsnprintf(text, sizeof text, cause, arguments);
    va_end(arguments);
    base_warn("%s: ignoring '%s': %s", format->variable, path, text);
}

#define IGNORE(reader, ...) policy_stored_ignore((reader)->format, (reader)->path, __VA_ARGS__)

/* Gives an empty line at the end of the file, and for one with a null byte. No format accepts that. */
static const char *next_line(struct reader *reader)
{
    reader->number++;
    ssize_t length = getline(&reader->line, &reader->room, reader->in);
    if (length <= 0 || strlen(reader->line) != (size_t)length)
        return "";
    reader->line[strcspn(reader->line, "\n")] = '\0';
    return reader->line;
}

static enum policy_stored_result damaged(const struct reader *reader)
{
    if (feof(reader->in))
        IGNORE(reader, "it is damaged: it ends early, at line %u", reader->number);
    else
        IGNORE(reader, "it is damaged at line %u", reader->number);
    return POLICY_STORED_USELESS;
}

static enum policy_stored_result read_title(struct reader *reader)
{
    const struct policy_stored_format *format = reader->format;
    const char *at = next_line(reader);
    bool ours = settings_scan_word(&at, "openpop");
    if (!ours || !settings_scan_word(&at, format->kind)) {
        bool foreign = ours && !feof(reader->in);
        IGNORE(reader, "it is %s: it does not begin with 'openpop %s'",
               foreign ? "another kind of file" : "damaged", format->kind);
        return foreign ? POLICY_STORED_FOREIGN : POLICY_STORED_USELESS;
    }
    int64_t version;
    if (!settings_scan_integer(&at, 1, INT_MAX, &version))
        return damaged(reader);
    if (version > format->version) {
        IGNORE(reader, "it has format version %d, and this libopenpop reads up to version %d", (int)version,
               format->version);
        return POLICY_STORED_USELESS;
    }
    return settings_scan_end(&at) ? POLICY_STORED_READ : damaged(reader);
}

static bool scan_domain(const char **at, struct topo_domain *domain)
{
    unsigned *fields[] = {&domain->node, &domain->cpu_count, &domain->cache_kib};
    for (size_t i = 0; i < BASE_COUNT(fields); i++) {
        int64_t value;
        if (!settings_scan_integer(at, 0, UINT_MAX, &value))
            return false;
        *fields[i] = (unsigned)value;
    }
    return settings_scan_end(at);
}

static bool are_alike(const struct topo_domain *a, const struct topo_domain *b)
{
    return a->node == b->node && a->cpu_count == b->cpu_count && a->cache_kib == b->cache_kib;
}

/* Leaves `*at` on the line after them. */
static enum policy_stored_result read_domains(struct reader *reader, const struct topo_domains *domains,
                                              const char **at)
{
    struct topo_domain found = {0};
    unsigned count = 0;
    bool alike = true;
    for (*at = next_line(reader); settings_scan_word(at, "domain"); *at = next_line(reader), count++) {
        if (!scan_domain(at, &found))
            return damaged(reader);
        alike = alike && domains && count < domains->count && are_alike(&found, &domains->items[count]);
    }
    if (count == 0 || feof(reader->in))
        return damaged(reader);
    if (!domains)
        return POLICY_STORED_READ;
    if (count != domains->count || found.node + 1 != domains->node_count)
        IGNORE(reader, "it is for other nodes: its nodes and domains number %u and %u, this run's %u and %u",
               found.node + 1, count, domains->node_count, domains->count);
    else if (!alike)
        IGNORE(reader, "it is for other nodes: their domains have other CPU counts or caches");
    else
        return POLICY_STORED_READ;
    return POLICY_STORED_USELESS;
}

static enum policy_stored_result read_lines(struct reader *reader, const struct topo_domains *domains,
                                            void *contents)
{
    const char *at = "";
    enum policy_stored_result result = read_title(reader);
    if (result == POLICY_STORED_READ)
        result = read_domains(reader, domains, &at);
    if (result != POLICY_STORED_READ)
        return result;
    for (; !settings_scan_word(&at, "end"); at = next_line(reader))
        if (!reader->format->scan_line(&at, contents) || !settings_scan_end(&at))
            return damaged(reader);
    return settings_scan_end(&at) && getc(reader->in) == EOF ? POLICY_STORED_READ : damaged(reader);
}

static bool open_file(struct reader *reader)
{
    struct stat status;
    bool exists = stat(reader->path, &status) == 0;
    if (exists && base_file_is_stream(reader->path))
        IGNORE(reader, "it is not a regular file");
    else if (exists && status.st_size > (off_t)POLICY_STORED_MAX_MIB << 20)
        IGNORE(reader, "it is larger than %d MiB", POLICY_STORED_MAX_MIB);
    else if ((reader->in = fopen(reader->path, "re")) == NULL)
        IGNORE(reader, "%s", strerror(errno));
    return reader->in != NULL;
}

enum policy_stored_result policy_stored_read(const struct policy_stored_format *format, const char *path,
                                             const struct topo_domains *domains, void *contents)
{
    struct reader reader = {.format = format, .path = path};
    enum policy_stored_result result = POLICY_STORED_FOREIGN;
    int saved = errno;
    if (open_file(&reader)) {
        result = read_lines(&reader, domains, contents);
        (void)fclose(reader.in);
        free(reader.line);
    }
    errno = saved;
    return result;
}

struct writing {
    const struct policy_stored_format *format;
    const struct topo_domains *domains;
    const void *contents;
};

static void print_file(FILE *out, const void *subject)
{
    const struct writing *writing = subject;
    base_file_print(out, "openpop %s %d\n", writing->format->kind, writing->format->version);
    for (unsigned d = 0; d < writing->domains->count; d++) {
        const struct topo_domain *domain = &writing->domains->items[d];
        base_file_print(out, "domain %u %u %u\n", domain->node, domain->cpu_count, domain->cache_kib);
    }
    writing->format->print_lines(out, writing->contents);
    base_file_print(out, "end\n");
}

bool policy_stored_write(const struct policy_stored_format *format, const char *path,
                         const struct topo_domains *domains, const void *contents)
{
    return base_file_write(path, print_file, &(struct writing){format, domains, contents});
}

bool policy_stored_scan_speeds(const char **at, unsigned count, double *speeds)
{
    for (unsigned d = 0; d < count; d++)
        if (!settings_scan_real(at, &speeds[d]) || speeds[d] < LEAST_SPEED / 2 || speeds[d] > 1)
            return false;
    return true;
}

void policy_stored_print_speeds(FILE *out, unsigned count, const double *speeds)
{
    double fastest = 0;
    for (unsigned d = 0; d < count; d++)
        fastest = BASE_MAX(fastest, speeds[d]);
    for (unsigned d = 0; d < count; d++)
        base_file_print(out, " %.6f", BASE_MAX(speeds[d] / fastest, LEAST_SPEED));
    base_file_print(out, "\n");
}
