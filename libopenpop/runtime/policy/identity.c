#include "runtime/policy/identity.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/compiler.h"
#include "common/base/module.h"

#define MAX_ID_BYTES 32

struct search {
    const char *identity;
    uint64_t offset;
    const void *address;
};

static bool name(const struct dl_phdr_info *module, char identity[POLICY_IDENTITY_SIZE])
{
    const uint8_t *id;
    size_t size = base_module_build_id(module, &id);
    if (size > 0) {
        char *end = stpcpy(identity, "id-");
        for (size_t i = 0; i < BASE_MIN(size, MAX_ID_BYTES); i++)
            end += sprintf(end, "%02x", id[i]);
        return true;
    }
    struct stat file;
    if (stat(module->dlpi_name[0] ? module->dlpi_name : "/proc/self/exe", &file) != 0)
        return false;
    (void)snprintf(identity, POLICY_IDENTITY_SIZE, "size-%lld-time-%lld.%09ld", (long long)file.st_size,
                   (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    return true;
}

/* The loader lists the program first. */
static int name_first(struct dl_phdr_info *module, size_t size, void *identity)
{
    (void)size;
    return name(module, identity) ? 1 : -1;
}

bool policy_identify_program(char identity[POLICY_IDENTITY_SIZE])
{
    return dl_iterate_phdr(name_first, identity) > 0;
}

bool policy_identify(const void *address, char identity[POLICY_IDENTITY_SIZE], uint64_t *offset)
{
    struct dl_phdr_info module;
    if (!base_module_at(address, &module))
        return false;
    *offset = (uintptr_t)address - module.dlpi_addr;
    return name(&module, identity);
}

static int match(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    char identity[POLICY_IDENTITY_SIZE];
    if (name(module, identity) && strcmp(identity, search->identity) == 0)
        search->address = (const void *)(module->dlpi_addr + search->offset);
    return search->address != NULL;
}

/* A damaged file may give an offset that is not in the module. */
const void *policy_locate(const char *identity, uint64_t offset)
{
    struct search search = {.identity = identity, .offset = offset};
    struct dl_phdr_info holder;
    dl_iterate_phdr(match, &search);
    return base_module_at(search.address, &holder) ? search.address : NULL;
}
