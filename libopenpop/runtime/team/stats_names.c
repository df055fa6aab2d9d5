/* Names for code addresses. dladdr will not do: outlined functions are local symbols, which only the file's
 * own table has, and it waits for a dlopen whose constructor may be running our region. */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/team/stats_records.h"

struct image {
    const char *bytes;
    size_t size;
};

static int match_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct team_stats_code *code = argument;
    uintptr_t offset = (uintptr_t)code->address - module->dlpi_addr;
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz)
            continue;
        const char *name = module->dlpi_name[0] ? module->dlpi_name : "/proc/self/exe";
        code->offset = offset;
        code->module = realpath(name, NULL);
        if (!code->module)
            code->module = strdup(name);
        return 1;
    }
    return 0;
}

void team_stats_locate(struct team_stats_code *code)
{
    code->offset = (uintptr_t)code->address;
    dl_iterate_phdr(match_module, code);
}

/* NULL unless the file holds all of it: the loader never looked at these parts. */
static const void *part_of(struct image image, uint64_t offset, uint64_t size, size_t alignment)
{
    return offset <= image.size && size <= image.size - offset && offset % alignment == 0
               ? image.bytes + offset
               : NULL;
}

static char *search_table(struct image image, const ElfW(Shdr) * table, const ElfW(Shdr) * strings,
                          uintptr_t offset)
{
    const ElfW(Sym) *symbols = part_of(image, table->sh_offset, table->sh_size, _Alignof(ElfW(Sym)));
    const char *names = part_of(image, strings->sh_offset, strings->sh_size, 1);
    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type == STT_FUNC || type == STT_OBJECT) && offset - symbol->st_value < symbol->st_size &&
            symbol->st_name < strings->sh_size)
            return strndup(names + symbol->st_name, strings->sh_size - symbol->st_name);
    }
    return NULL;
}

static char *search_image(struct image image, uintptr_t offset)
{
    const ElfW(Ehdr) *header = part_of(image, 0, sizeof *header, 1);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Shdr) *sections =
        part_of(image, header->e_shoff, header->e_shnum * sizeof *sections, _Alignof(ElfW(Shdr)));
    char *name = NULL;
    for (unsigned i = 0; sections && !name && i < header->e_shnum; i++) {
        const ElfW(Shdr) *table = &sections[i];
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
            table->sh_link < header->e_shnum)
            name = search_table(image, table, &sections[table->sh_link], offset);
    }
    return name;
}

char *team_stats_symbol(const struct team_stats_code *code)
{
    int file = code->module ? open(code->module, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    struct stat status;
    void *bytes =
        fstat(file, &status) == 0 ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    char *name = search_image((struct image){bytes, status.st_size}, code->offset);
    munmap(bytes, status.st_size);
    return name;
}
