#include "common/base/module.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"

struct image {
    const char *bytes;
    size_t size;
};

struct search {
    uintptr_t address;
    struct dl_phdr_info *module;
    const ElfW(Phdr) * segment;
};

static const ElfW(Phdr) * loaded_segment(const struct dl_phdr_info *module, uintptr_t offset)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static int match_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    struct search *search = argument;
    search->segment = loaded_segment(module, search->address - module->dlpi_addr);
    if (search->segment)
        memcpy(search->module, module, BASE_MIN(size, sizeof *module));
    return search->segment != NULL;
}

const ElfW(Phdr) * base_module_at(const void *address, struct dl_phdr_info *module)
{
    struct search search = {.address = (uintptr_t)address, .module = module};
    dl_iterate_phdr(match_module, &search);
    return search.segment;
}

/* The loader gives the program itself an empty name. */
char *base_module_path(const struct dl_phdr_info *module)
{
    const char *name = module->dlpi_name;
    char *resolved = realpath(name[0] ? name : "/proc/self/exe", NULL);
    return resolved ? resolved : base_copy_string(name[0] ? name : program_invocation_name);
}

static size_t search_notes(const uint8_t *notes, const ElfW(Phdr) * segment, const uint8_t **id)
{
    size_t alignment = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value = BASE_ROUND_UP(at + sizeof *note + note->n_namesz, alignment);
        if (value + note->n_descsz <= segment->p_memsz && note->n_type == NT_GNU_BUILD_ID &&
            note->n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            *id = notes + value;
            return note->n_descsz;
        }
        at = BASE_ROUND_UP(value + note->n_descsz, alignment);
    }
    return 0;
}

size_t base_module_build_id(const struct dl_phdr_info *module, const uint8_t **id)
{
    size_t size = 0;
    for (unsigned i = 0; i < module->dlpi_phnum && size == 0; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && loaded_segment(module, segment->p_vaddr))
            size = search_notes((const uint8_t *)(module->dlpi_addr + segment->p_vaddr), segment, id);
    }
    return size;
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

char *base_module_symbol(const char *path, uintptr_t offset)
{
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    struct stat status;
    void *bytes =
        fstat(file, &status) == 0 ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    char *name = search_image((struct image){bytes, status.st_size}, offset);
    munmap(bytes, status.st_size);
    return name;
}
