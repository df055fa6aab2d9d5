/* Finds the loaded module, the symbol and the build ID for an address, with libc alone. Any thread.
 *
 * dladdr will not do. Outlined functions are local symbols, which only the table in the file has. It also
 * waits for a dlopen, whose constructor may be running the region that asks. */
#ifndef OPENPOP_BASE_MODULE_H
#define OPENPOP_BASE_MODULE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fills in the bias, name and segments of the module at `address`, which hold while it stays loaded. Returns
 * the segment that has the address, or NULL if no module has. */
const ElfW(Phdr) * base_module_at(const void *address, struct dl_phdr_info *module);

/* The name of its file, resolved if possible. Release it with free(). */
char *base_module_path(const struct dl_phdr_info *module);

/* Returns the size of the module's build ID, or 0 if it has none. */
size_t base_module_build_id(const struct dl_phdr_info *module, const uint8_t **id);

/* The function or variable that covers `offset`, an address less the bias, in the file at `path`. NULL if
 * there is none; else release it with free(). */
char *base_module_symbol(const char *path, uintptr_t offset);

#endif
