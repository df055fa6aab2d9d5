#include "runtime/policy/identity.h"

#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/compiler.h"

#define MAX_ID_BYTES 32

struct search {
    const void *address;
    char *identity;
    uint64_t offset;
    bool named;
};

static bool holds(const struct dl_phdr_info *module, uintptr_t offset)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static bool name_by_note(const char *notes, size_t size, size_t alignment, char *identity)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t owner = at + sizeof *note;
        size_t bytes = (owner + note->n_namesz + alignment - 1) / alignment * alignment;
        if (bytes + note->n_descsz > size)
            break;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            char *end = stpcpy(identity, "id-");
            for (size_t i = 0; i < BASE_MIN(note->n_descsz, MAX_ID_BYTES); i++)
                end += sprintf(end, "%02x", (unsigned char)notes[bytes + i]);
            return true;
        }
        at = (bytes + note->n_descsz + alignment - 1) / alignment * alignment;
    }
    return false;
}

static bool name_by_build_id(const struct dl_phdr_info *module, char *identity)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && holds(module, segment->p_vaddr) &&
            name_by_note((const char *)(module->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                         segment->p_align == 8 ? 8 : 4, identity))
            return true;
    }
    return false;
}

static bool name_by_file(const struct dl_phdr_info *module, char *identity)
{
    struct stat file;
    if (stat(module->dlpi_name[0] ? module->dlpi_name : "/proc/self/exe", &file) != 0)
        return false;
    (void)snprintf(identity, POLICY_IDENTITY_SIZE, "size-%lld-time-%lld.%09ld", (long long)file.st_size,
                   (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    return true;
}

static bool name(const struct dl_phdr_info *module, char *identity)
{
    return name_by_build_id(module, identity) || name_by_file(module, identity);
}

/* The program comes first. */
static int visit(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    search->offset = (uintptr_t)search->address - module->dlpi_addr;
    if (search->address && !holds(module, search->offset))
        return 0;
    search->named = name(module, search->identity);
    return 1;
}

bool policy_identify(const void *address, char identity[POLICY_IDENTITY_SIZE], uint64_t *offset)
{
    struct search search = {.address = address, .identity = identity};
    dl_iterate_phdr(visit, &search);
    *offset = search.offset;
    return search.named;
}

struct location {
    const char *identity;
    uint64_t offset;
    const void *address;
};

static int locate(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct location *location = argument;
    char identity[POLICY_IDENTITY_SIZE];
    if (holds(module, location->offset) && name(module, identity) &&
        strcmp(identity, location->identity) == 0)
        location->address = (const void *)(module->dlpi_addr + location->offset);
    return location->address != NULL;
}

const void *policy_locate(const char *identity, uint64_t offset)
{
    struct location location = {.identity = identity, .offset = offset};
    dl_iterate_phdr(locate, &location);
    return location.address;
}
