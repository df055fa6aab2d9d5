/* Source lines for addresses, from one file's DWARF. */
#ifndef OPENPOP_TOOLS_REPORT_LINES_H
#define OPENPOP_TOOLS_REPORT_LINES_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct lines_answer {
    char *file; /* release with free() */
    unsigned line;
    bool in_system_header; /* such as a template of the C++ library that was not inlined */
};

struct lines;

/* NULL if the file describes no code. */
struct lines *report_lines_open(Elf *elf);

/* Code that was inlined from a system header counts for the line that called it. */
bool report_lines_find(struct lines *lines, uint64_t address, struct lines_answer *answer);

/* The line that calls the function in which that line lies, if the call was inlined. */
bool report_lines_find_caller(struct lines *lines, uint64_t address, struct lines_answer *answer);

/* The line on which the function at the address begins: for an outlined region, its directive. */
bool report_lines_find_entry(struct lines *lines, uint64_t address, struct lines_answer *answer);

#endif
