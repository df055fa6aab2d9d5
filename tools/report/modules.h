/* The files that the traced process had loaded. */
#ifndef OPENPOP_TOOLS_REPORT_MODULES_H
#define OPENPOP_TOOLS_REPORT_MODULES_H

#include "common/trace/format.h"
#include "tools/report/binary.h"

struct module {
    uint64_t start, end, bias;
    const char *path;
    const char *name; /* short */
    uint8_t build_id[TRACE_MAX_BUILD_ID];
    size_t build_id_size;
    bool is_program;
    bool is_runtime;
    bool is_system;        /* the runtime, libc and similar libraries: no place for the user to change */
    struct binary *binary; /* NULL if nothing has needed it */
};

/* Every module is added before the first is looked for. */
void report_modules_add(const struct trace_module *record);

/* NULL if none holds the address. */
struct module *report_modules_find(uint64_t address);

/* Opens the file when first asked. Not for the runtime, whose names are of no use to the user. */
struct binary *report_modules_binary(struct module *module);

struct module *report_modules_all(size_t *count);

#endif
