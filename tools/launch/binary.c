#include "tools/launch/binary.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* This command's own ELF header, by the name that the linker gives it. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool binary_open(struct binary *binary, const char *path)
{
    *binary = (struct binary){"", 0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat file;
    void *bytes =
        fstat(fd, &file) == 0 ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (bytes != MAP_FAILED)
        *binary = (struct binary){bytes, (size_t)file.st_size};
    return true;
}

void binary_close(struct binary *binary)
{
    if (binary->size)
        munmap((void *)binary->bytes, binary->size);
}

static bool holds(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return offset <= binary->size && size <= binary->size - offset;
}

/* Entry `index` of the table at `offset`. */
static bool read_entry(const struct binary *binary, uint64_t offset, uint64_t index, void *entry, size_t size)
{
    if (!holds(binary, offset, (index + 1) * size))
        return false;
    memcpy(entry, binary->bytes + offset + index * size, size);
    return true;
}

static bool read_header(const struct binary *binary, ElfW(Ehdr) * header)
{
    return read_entry(binary, 0, 0, header, sizeof *header) &&
           memcmp(header->e_ident, own_header.e_ident, EI_VERSION) == 0 &&
           header->e_machine == own_header.e_machine;
}

bool binary_is_native(const struct binary *binary)
{
    ElfW(Ehdr) header;
    return read_header(binary, &header);
}

const char *binary_loader(const struct binary *binary)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    for (unsigned i = 0; read_header(binary, &header) && i < header.e_phnum &&
                         read_entry(binary, header.e_phoff, i, &segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_INTERP && holds(binary, segment.p_offset, segment.p_filesz) &&
            memchr(binary->bytes + segment.p_offset, '\0', segment.p_filesz))
            return binary->bytes + segment.p_offset;
    }
    return NULL;
}

static bool read_section(const struct binary *binary, unsigned index, ElfW(Shdr) * section)
{
    ElfW(Ehdr) header;
    return read_header(binary, &header) && index < header.e_shnum &&
           read_entry(binary, header.e_shoff, index, section, sizeof *section);
}

static bool find_section(const struct binary *binary, unsigned type, ElfW(Shdr) * section)
{
    for (unsigned i = 0; read_section(binary, i, section); i++) {
        if (section->sh_type == type)
            return true;
    }
    return false;
}

bool binary_has_preinit(const struct binary *binary)
{
    ElfW(Shdr) section;
    return find_section(binary, SHT_PREINIT_ARRAY, &section) && section.sh_size > 0;
}

bool binary_has_string(const struct binary *binary, const char *string)
{
    ElfW(Shdr) section;
    for (unsigned i = 0; read_section(binary, i, &section); i++) {
        if (section.sh_type == SHT_PROGBITS &&
            (section.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
            holds(binary, section.sh_offset, section.sh_size) &&
            memmem(binary->bytes + section.sh_offset, section.sh_size, string, strlen(string) + 1))
            return true;
    }
    return false;
}

static bool has_symbol(const struct binary *binary, const char *name, bool defined)
{
    ElfW(Shdr) symbols, names;
    if (!find_section(binary, SHT_DYNSYM, &symbols) || !read_section(binary, symbols.sh_link, &names) ||
        !holds(binary, names.sh_offset, names.sh_size))
        return false;
    size_t size = strlen(name) + 1;
    ElfW(Sym) symbol;
    for (uint64_t i = 0; i < symbols.sh_size / sizeof symbol &&
                         read_entry(binary, symbols.sh_offset, i, &symbol, sizeof symbol);
         i++) {
        if ((symbol.st_shndx != SHN_UNDEF) == defined && symbol.st_name + size <= names.sh_size &&
            memcmp(binary->bytes + names.sh_offset + symbol.st_name, name, size) == 0)
            return true;
    }
    return false;
}

bool binary_exports(const struct binary *binary, const char *symbol)
{
    return has_symbol(binary, symbol, true);
}

bool binary_imports(const struct binary *binary, const char *symbol)
{
    return has_symbol(binary, symbol, false);
}
