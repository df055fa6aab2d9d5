#include "runtime/settings/loaded.h"

#include <link.h>
#include <string.h>

#include "common/base/alloc.h"

#define OUR_FILE "libgomp-openpop."

static bool is_named(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *module)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const ElfW(Dyn) *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static const char *string_table(const struct dl_phdr_info *module, const ElfW(Dyn) * entry)
{
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != DT_STRTAB)
        entry++;
    if (!entry || entry->d_tag == DT_NULL)
        return NULL;
    /* The loader relocates the address only in a writable section. */
    uintptr_t address = entry->d_un.d_ptr;
    return (const char *)(address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

static void note_need(struct settings_linked *linked, const char *name)
{
    if (is_named(name, "libomp.") || is_named(name, "libomp-") || is_named(name, "libiomp5")) {
        linked->libomp = true;
        linked->libomp_first |= !linked->libgomp;
    } else if (is_named(name, "libgomp.") || is_named(name, "libgomp-")) {
        linked->libgomp = true;
        linked->libgomp_copy |= is_named(name, "libgomp-");
    }
}

static int note_needs(struct dl_phdr_info *module, size_t size, void *linked)
{
    (void)size;
    const ElfW(Dyn) *entry = dynamic_section(module);
    const char *strings = string_table(module, entry);
    bool is_ours = is_named(module->dlpi_name, OUR_FILE) || is_named(module->dlpi_name, "libgomp.");
    for (; strings && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        /* Only our own libraries ask for the runtime by its file name. */
        if (is_named(strings + entry->d_un.d_val, OUR_FILE))
            is_ours = true;
        else
            note_need(linked, strings + entry->d_un.d_val);
    }
    /* MKL opens its runtime instead of linking it. */
    if (!is_ours)
        note_need(linked, module->dlpi_name);
    return 0;
}

struct settings_linked settings_linked(void)
{
    struct settings_linked linked = {0};
    dl_iterate_phdr(note_needs, &linked);
    return linked;
}

static int read_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = module->dlpi_adds;
    return 1;
}

unsigned long long settings_loads(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads;
}

struct search {
    const char *prefix;
    char *path;
};

static int match_name(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (is_named(module->dlpi_name, search->prefix))
        search->path = base_copy_string(module->dlpi_name);
    return search->path != NULL;
}

char *settings_loaded_path(const char *prefix)
{
    struct search search = {prefix, NULL};
    dl_iterate_phdr(match_name, &search);
    return search.path;
}
