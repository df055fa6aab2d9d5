#include "tools/report/modules.h"

#include <string.h>

#include "common/base/compiler.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define MOST_MODULES 4096

static struct module *modules; /* by start */
static size_t module_count;

static bool is_system_library(const char *name)
{
    static const char *const prefixes[] = {"libc.so",   "libm.so",     "libmvec.so",    "libpthread.so",
                                           "ld-linux",  "libgcc_s.so", "libstdc++.so",  "libc++",
                                           "libatomic", "linux-vdso",  "libgfortran.so"};
    for (size_t i = 0; i < BASE_COUNT(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

void report_modules_add(const struct trace_module *record)
{
    /* If a library was closed and another took its addresses, the first one keeps them. */
    size_t index = TABLE_UP_TO(modules, module_count, record->start);
    if (module_count == MOST_MODULES || report_modules_find(record->start))
        return;
    (void)TABLE_APPEND(modules, module_count);
    struct module *module = &modules[index];
    memmove(module + 1, module, (module_count - 1 - index) * sizeof *module);
    const char *path = report_words_keep("%s", record->path);
    *module = (struct module){
        .start = record->start,
        .end = record->end,
        .bias = record->bias,
        .path = path,
        .name = record->head.flags & TRACE_MODULE_RUNTIME ? "libopenpop" : basename(path),
        .build_id_size = record->build_id_size,
        .is_program = record->head.flags & TRACE_MODULE_PROGRAM,
        .is_runtime = record->head.flags & TRACE_MODULE_RUNTIME,
    };
    memcpy(module->build_id, record->build_id, sizeof module->build_id);
    module->is_system = !module->is_program && (module->is_runtime || is_system_library(module->name));
}

struct module *report_modules_find(uint64_t address)
{
    size_t count = TABLE_UP_TO(modules, module_count, address);
    return count > 0 && address < modules[count - 1].end ? &modules[count - 1] : NULL;
}

struct binary *report_modules_binary(struct module *module)
{
    if (!module->binary)
        module->binary =
            report_binary_open(module->path, module->build_id, module->build_id_size, !module->is_system);
    return module->binary;
}

struct module *report_modules_all(size_t *count)
{
    *count = module_count;
    return modules;
}
