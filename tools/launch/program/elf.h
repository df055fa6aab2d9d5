/* Reads an ELF file of this architecture. The file may be damaged. Any thread. */
#ifndef OPENPOP_LAUNCH_PROGRAM_ELF_H
#define OPENPOP_LAUNCH_PROGRAM_ELF_H

#include <stdbool.h>
#include <stddef.h>

struct program_elf {
    const char *bytes;
    size_t size;
};

/* Maps any file. Returns false if it cannot be read. The functions below then find nothing in it. */
bool program_elf_open(struct program_elf *elf, const char *path);
void program_elf_close(struct program_elf *elf);

/* Whether it is ELF, and for this architecture. */
bool program_elf_is_native(const struct program_elf *elf);

/* The path of the loader that it asks for, until program_elf_close; or NULL. */
const char *program_elf_loader(const struct program_elf *elf);

/* Whether it has code that runs before all constructors. */
bool program_elf_has_preinit(const struct program_elf *elf);
/* Whether the string, with its NUL, is among its constants. */
bool program_elf_has_string(const struct program_elf *elf, const char *string);

/* Of dynamic symbols. */
bool program_elf_exports(const struct program_elf *elf, const char *symbol);
bool program_elf_imports(const struct program_elf *elf, const char *symbol);

#endif
