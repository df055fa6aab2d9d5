#include "runtime/observe/trace_modules.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/module.h"
#include "runtime/observe/recorder.h"

struct scan {
    const struct trace_recorder *recorder;
    unsigned number; /* of the module that comes next */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the rest */
static unsigned long long loads_seen;
static struct known {
    uint64_t bias, name;
} * known;
static size_t known_count;

static uint64_t digest_of(const char *name)
{
    uint64_t digest = 0;
    while (*name)
        digest = digest * 131 + (unsigned char)*name++;
    return digest;
}

/* Also notes the module as known, in place of any that was loaded at the same address before. */
static bool is_new(const struct dl_phdr_info *info)
{
    struct known module = {info->dlpi_addr, digest_of(info->dlpi_name)};
    size_t i = 0;
    while (i < known_count && known[i].bias != module.bias)
        i++;
    if (i < known_count && known[i].name == module.name)
        return false;
    if (i == known_count)
        known = base_resize(known, ++known_count, sizeof *known);
    known[i] = module;
    return true;
}

static bool is_ours(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strncmp(name, "libopenpop", strlen("libopenpop")) == 0 ||
           strncmp(name, "libgomp-openpop", strlen("libgomp-openpop")) == 0;
}

static void put_module(const struct trace_recorder *recorder, const struct dl_phdr_info *info,
                       bool is_program)
{
    struct trace_module module = {.head.kind = TRACE_MODULE, .bias = info->dlpi_addr, .start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            module.start = BASE_MIN(module.start, address);
            module.end = BASE_MAX(module.end, address + segment->p_memsz);
        }
    }
    const uint8_t *id;
    size_t id_size = base_module_build_id(info, &id);
    if (id_size > 0 && id_size <= sizeof module.build_id) {
        module.build_id_size = id_size;
        memcpy(module.build_id, id, id_size);
    }
    char *path = base_module_path(info);
    module.head.flags = is_program ? TRACE_MODULE_PROGRAM : is_ours(path) ? TRACE_MODULE_RUNTIME : 0;
    if (module.start <= module.end)
        observe_put_text(recorder, &module.head, sizeof module, path);
    free(path);
}

static int visit(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct scan *scan = argument;
    bool first = scan->number++ == 0;
    if (first && info->dlpi_adds == loads_seen)
        return 1;
    loads_seen = info->dlpi_adds;
    if (is_new(info))
        put_module(scan->recorder, info, first);
    return 0;
}

void observe_trace_modules(const struct trace_recorder *recorder)
{
    int saved = errno;
    pthread_mutex_lock(&lock);
    dl_iterate_phdr(visit, &(struct scan){.recorder = recorder});
    pthread_mutex_unlock(&lock);
    errno = saved;
}
