#include "os/vdso.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static bool same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

/* The image is the whole ELF file, linked at address 0. */
static char *find_function(char *image, const char *name)
{
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_DYNSYM)
            continue;
        const Elf64_Sym *symbols = (const void *)(image + section->sh_offset);
        const char *names = image + sections[section->sh_link].sh_offset;
        for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++)
            if (same_name(names + symbols[i].st_name, name))
                return image + symbols[i].st_value;
    }
    return NULL;
}

void os_vdso_redirect(void *image, const char *name, void (*target)(void))
{
    /* jmp *0(%rip), then the address: 14 bytes, and functions start 16 apart. */
    static const unsigned char jump[] = {0xff, 0x25, 0, 0, 0, 0};
    char *function = find_function(image, name);
    if (!function)
        return;
    memcpy(function, jump, sizeof jump);
    memcpy(function + sizeof jump, (const void *)&target, sizeof target);
}
