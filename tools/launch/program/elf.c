#include "tools/launch/program/elf.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* This command's own ELF header, by the name that the linker gives it. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool program_elf_open(struct program_elf *elf, const char *path)
{
    *elf = (struct program_elf){"", 0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat file;
    void *bytes =
        fstat(fd, &file) == 0 ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes != MAP_FAILED)
        *elf = (struct program_elf){bytes, (size_t)file.st_size};
    return true;
}

void program_elf_close(struct program_elf *elf)
{
    if (elf->size)
        munmap((void *)elf->bytes, elf->size);
}

static bool holds(const struct program_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

/* Entry `index` of the table at `offset`. */
static bool read_entry(const struct program_elf *elf, uint64_t offset, uint64_t index, void *entry,
                       size_t size)
{
    if (!holds(elf, offset, (index + 1) * size))
        return false;
    memcpy(entry, elf->bytes + offset + index * size, size);
    return true;
}

static bool read_header(const struct program_elf *elf, ElfW(Ehdr) * header)
{
    return read_entry(elf, 0, 0, header, sizeof *header) &&
           memcmp(header->e_ident, own_header.e_ident, EI_VERSION) == 0 &&
           header->e_machine == own_header.e_machine;
}

bool program_elf_is_native(const struct program_elf *elf)
{
    ElfW(Ehdr) header;
    return read_header(elf, &header);
}

const char *program_elf_loader(const struct program_elf *elf)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    for (unsigned i = 0; read_header(elf, &header) && i < header.e_phnum &&
                         read_entry(elf, header.e_phoff, i, &segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_INTERP && holds(elf, segment.p_offset, segment.p_filesz) &&
            memchr(elf->bytes + segment.p_offset, '\0', segment.p_filesz))
            return elf->bytes + segment.p_offset;
    }
    return NULL;
}

static bool read_section(const struct program_elf *elf, unsigned index, ElfW(Shdr) * section)
{
    ElfW(Ehdr) header;
    return read_header(elf, &header) && index < header.e_shnum &&
           read_entry(elf, header.e_shoff, index, section, sizeof *section);
}

static bool find_section(const struct program_elf *elf, unsigned type, ElfW(Shdr) * section)
{
    for (unsigned i = 0; read_section(elf, i, section); i++) {
        if (section->sh_type == type)
            return true;
    }
    return false;
}

bool program_elf_has_preinit(const struct program_elf *elf)
{
    ElfW(Shdr) section;
    return find_section(elf, SHT_PREINIT_ARRAY, &section) && section.sh_size > 0;
}

bool program_elf_has_string(const struct program_elf *elf, const char *string)
{
    ElfW(Shdr) section;
    for (unsigned i = 0; read_section(elf, i, &section); i++) {
        if (section.sh_type == SHT_PROGBITS &&
            (section.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
            holds(elf, section.sh_offset, section.sh_size) &&
            memmem(elf->bytes + section.sh_offset, section.sh_size, string, strlen(string) + 1))
            return true;
    }
    return false;
}

static bool has_symbol(const struct program_elf *elf, const char *name, bool defined)
{
    ElfW(Shdr) symbols, names;
    if (!find_section(elf, SHT_DYNSYM, &symbols) || !read_section(elf, symbols.sh_link, &names) ||
        !holds(elf, names.sh_offset, names.sh_size))
        return false;
    size_t size = strlen(name) + 1;
    ElfW(Sym) symbol;
    for (uint64_t i = 0;
         i < symbols.sh_size / sizeof symbol && read_entry(elf, symbols.sh_offset, i, &symbol, sizeof symbol);
         i++) {
        if ((symbol.st_shndx != SHN_UNDEF) == defined && symbol.st_name + size <= names.sh_size &&
            memcmp(elf->bytes + names.sh_offset + symbol.st_name, name, size) == 0)
            return true;
    }
    return false;
}

bool program_elf_exports(const struct program_elf *elf, const char *symbol)
{
    return has_symbol(elf, symbol, true);
}

bool program_elf_imports(const struct program_elf *elf, const char *symbol)
{
    return has_symbol(elf, symbol, false);
}
