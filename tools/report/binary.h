/* One ELF file of the traced program: its symbols, and its source lines if it has debug information.
 * Addresses are those of the file, before loading. Only local files are read: this uses libelf and libdw
 * without libdwfl, which is the part that would ask a debuginfod server. */
#ifndef OPENPOP_TOOLS_REPORT_BINARY_H
#define OPENPOP_TOOLS_REPORT_BINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tools/report/lines.h"

enum report_binary_state {
    BINARY_LINES,
    BINARY_SYMBOLS,  /* built without -g */
    BINARY_STRIPPED, /* only what it exports */
    BINARY_CHANGED,  /* another build than the one that ran, so nothing is read from it */
    BINARY_MISSING,
};

struct report_binary_symbol {
    uint64_t address;
    uint64_t size;
    const char *name; /* mangled */
    bool is_code;
};

struct binary;

/* `build_id` is what the file had when it ran. With a size of 0 the file is taken on trust. It stays open
 * for good. */
struct binary *report_binary_open(const char *path, const uint8_t *build_id, size_t build_id_size,
                                  bool with_lines);

enum report_binary_state report_binary_state(const struct binary *binary);

/* The one that holds the address, or NULL. */
const struct report_binary_symbol *report_binary_symbol(const struct binary *binary, uint64_t address);

/* The name of the one that holds the address, or "". */
const char *report_binary_section(const struct binary *binary, uint64_t address);

/* NULL without debug information. */
struct lines *report_binary_lines(const struct binary *binary);

/* Whether the instruction that ends at the address is a call. That tells a return address from other words on
 * a stack. */
bool report_binary_follows_call(const struct binary *binary, uint64_t address);

/* Where the code goes on if the call returns a true bool, or 0 if it does not branch on that at once. */
uint64_t report_binary_if_true(const struct binary *binary, uint64_t return_address);

/* Returns the union of `classify` over the imported functions that the function at the address calls, itself
 * or through others in this file. Calls through pointers are not followed. */
unsigned report_binary_classify_calls(const struct binary *binary, uint64_t function,
                                      unsigned (*classify)(const char *name));

/* A symbol as its source spells it. */
const char *report_binary_demangle(const char *name);

/* The same without C++'s return type, parameters and long template arguments. */
const char *report_binary_short_name(const char *name);

#endif
