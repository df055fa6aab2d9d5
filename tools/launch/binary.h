/* Reads an ELF file of this architecture, which may be damaged. */
#ifndef OPENPOP_COMMAND_BINARY_H
#define OPENPOP_COMMAND_BINARY_H

#include <stdbool.h>
#include <stddef.h>

struct binary {
    const char *bytes;
    size_t size;
};

/* Maps any file. Returns false if it cannot be read. The functions below then find nothing in it. */
bool binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

/* Whether it is ELF, and for this architecture. */
bool binary_is_native(const struct binary *binary);

/* The path of the loader that it asks for, until binary_close; or NULL. */
const char *binary_loader(const struct binary *binary);

/* Whether it has code that runs before all constructors. */
bool binary_has_preinit(const struct binary *binary);
/* Whether the string, with its NUL, is among its constants. */
bool binary_has_string(const struct binary *binary, const char *string);

/* Of dynamic symbols. */
bool binary_exports(const struct binary *binary, const char *symbol);
bool binary_imports(const struct binary *binary, const char *symbol);

#endif
