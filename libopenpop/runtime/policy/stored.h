/* The form of the files that hold what was learnt about a set of nodes. Any thread.
 *
 *     openpop KIND VERSION
 *     domain NODE CPUS CACHE_KIB     one line for each
 *     WORD VALUE...                  the lines of that kind of file
 *     end
 */
#ifndef OPENPOP_POLICY_STORED_H
#define OPENPOP_POLICY_STORED_H

#include "common/base/file.h"
#include "runtime/topo/topo.h"

#define POLICY_STORED_MAX_MIB 64

struct policy_stored_format {
    const char *kind;
    const char *variable; /* that names such a file */
    int version;          /* that is written; the earlier ones are read too */
    /* Takes in one of the kind's own lines with settings/scan.h. False if it is not one. */
    bool (*scan_line)(const char **at, void *contents);
    base_file_printer *print_lines;
};

enum policy_stored_result {
    POLICY_STORED_READ,
    POLICY_STORED_USELESS, /* damaged, of a later version, or for other nodes */
    POLICY_STORED_FOREIGN, /* unreadable, or plainly not meant to be this kind of file */
};

/* Any result but the first comes with a warning, and may leave `contents` partly filled in. Without
 * `domains`, the file may be for any nodes. */
enum policy_stored_result policy_stored_read(const struct policy_stored_format *format, const char *path,
                                             const struct topo_domains *domains, void *contents);

/* That warning, for a cause that only the caller can see. */
void policy_stored_ignore(const struct policy_stored_format *format, const char *path, const char *cause, ...)
    __attribute__((format(printf, 3, 4)));

/* As base_file_write. */
bool policy_stored_write(const struct policy_stored_format *format, const char *path,
                         const struct topo_domains *domains, const void *contents);

/* Reads `count` core speeds. */
bool policy_stored_scan_speeds(const char **at, unsigned count, double *speeds);
/* Prints them so that the fastest has 1, and ends the line. */
void policy_stored_print_speeds(FILE *out, unsigned count, const double *speeds);

#endif
