#include "common/arch/vdso.h"

#include "common/arch/context.h"

#include <elf.h>

static bool fits(uint64_t offset, uint64_t length, uint64_t size)
{
    return offset <= size && length <= size - offset;
}

static bool is_table(uint64_t offset, uint64_t length, uint64_t size)
{
    return fits(offset, length, size) && offset % sizeof(uint64_t) == 0;
}

static bool has_name(const char *image, size_t size, uint64_t at, const char *name)
{
    while (at < size && *name && image[at] == *name)
        at++, name++;
    return at < size && image[at] == *name;
}

/* The image is the whole ELF file, linked at address 0. */
bool arch_vdso_find(const void *image, size_t size, const char *name, uint64_t *offset)
{
    const char *bytes = image;
    *offset = 0;
    const Elf64_Ehdr *header = image;
    if (size < sizeof *header || !is_table(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), size))
        return false;
    const Elf64_Shdr *sections = (const void *)(bytes + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_DYNSYM)
            continue;
        if (!is_table(section->sh_offset, section->sh_size, size) || section->sh_link >= header->e_shnum)
            return false;
        const Elf64_Sym *symbols = (const void *)(bytes + section->sh_offset);
        for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++) {
            if (!has_name(bytes, size, sections[section->sh_link].sh_offset + symbols[i].st_name, name))
                continue;
            *offset = symbols[i].st_value;
            return true;
        }
    }
    return true;
}

bool arch_vdso_redirect(void *image, size_t size, const char *name, void (*target)(void))
{
    uint64_t function;
    if (!arch_vdso_find(image, size, name, &function) || !fits(function, ARCH_JUMP_SIZE, size))
        return false;
    if (function)
        arch_write_jump((char *)image + function, target);
    return true;
}
