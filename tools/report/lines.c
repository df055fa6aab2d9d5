/* libdw's own searches fall short twice: dwarf_addrdie needs .debug_aranges, which clang does not write, and
 * dwarf_getscopes misses outlined regions, which GCC nests in a function whose code lies elsewhere. */
#include "tools/report/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "common/base/alloc.h"
#include "tools/command/command.h"
#include "tools/report/table.h"

#define DEEPEST_NESTING 128

struct range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
    bool listed; /* of a unit: its functions are in `functions` */
};

struct ranges {
    struct range *items; /* by start */
    size_t count;
};

struct lines {
    Dwarf *dwarf;
    struct ranges units;
    struct ranges functions;
};

static void add_ranges(struct ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        /* The linker leaves 0 for code that it discarded. */
        if (start > 0 && start < end)
            *TABLE_APPEND(ranges->items, ranges->count) = (struct range){start, end, *die, false};
    }
}

static struct range *find_range(const struct ranges *ranges, uint64_t address)
{
    size_t count = TABLE_UP_TO(ranges->items, ranges->count, address);
    return count > 0 && address < ranges->items[count - 1].end ? &ranges->items[count - 1] : NULL;
}

struct lines *report_lines_open(Elf *elf)
{
    struct lines *lines = base_alloc(1, sizeof *lines);
    lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    while (lines->dwarf && dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
        add_ranges(&lines->units, &die);
    TABLE_SORT(lines->units.items, lines->units.count, report_table_by_first_word);
    if (lines->units.count > 0)
        return lines;
    dwarf_end(lines->dwarf);
    free(lines);
    return NULL;
}

static void list_functions(struct ranges *functions, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            add_ranges(functions, &die);
        list_functions(functions, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static struct range *find_function(struct lines *lines, struct range *unit, uint64_t address)
{
    if (!unit->listed) {
        list_functions(&lines->functions, &unit->die, 0);
        TABLE_SORT(lines->functions.items, lines->functions.count, report_table_by_first_word);
        for (size_t i = 0; i < lines->units.count; i++)
            lines->units.items[i].listed |= lines->units.items[i].die.addr == unit->die.addr;
    }
    return find_range(&lines->functions, address);
}

/* Compilers reach these by paths such as /usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12.
 */
static bool is_system_header(const char *file)
{
    return strstr(file, "/usr/include/") || strstr(file, "/include/c++/") || strstr(file, "/lib/gcc/") ||
           strstr(file, "/lib/clang/");
}

struct position {
    const char *file;
    unsigned line;
    bool is_artificial; /* a call of a function that the compiler made, such as a static initialiser */
};

static struct position position_of(Dwarf_Line *row)
{
    int line;
    if (!row || dwarf_lineno(row, &line) != 0 || line <= 0)
        return (struct position){0};
    return (struct position){dwarf_linesrc(row, NULL, NULL), (unsigned)line, false};
}

static struct position call_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct position){0};
    return (struct position){dwarf_filesrc(files, file, NULL, NULL), (unsigned)line,
                             dwarf_hasattr_integrate(inlined, DW_AT_artificial)};
}

/* Sets `found` to the innermost two inlined calls around the address that the program itself makes, if any.
 */
static void find_own_calls(Dwarf_Die *unit, Dwarf_Die scope, uint64_t address, struct position found[2])
{
    for (unsigned depth = 0; depth < DEEPEST_NESTING && dwarf_child(&scope, &scope) == 0; depth++) {
        while (dwarf_haspc(&scope, address) != 1) {
            if (dwarf_siblingof(&scope, &scope) != 0)
                return;
        }
        struct position call = call_of(unit, &scope);
        if (call.file && call.line > 0 && !is_system_header(call.file)) {
            found[1] = found[0];
            found[0] = call;
        }
    }
}

static bool answer_with(Dwarf_Die *unit, struct position position, struct lines_answer *answer)
{
    if (!position.file)
        return false;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    answer->file = position.file[0] != '/' && folder && folder[0] == '/'
                       ? command_format("%s/%s", folder, position.file)
                       : base_copy_string(position.file);
    answer->line = position.line;
    answer->in_system_header = is_system_header(position.file);
    return true;
}

static bool find(struct lines *lines, uint64_t address, bool of_caller, struct lines_answer *answer)
{
    struct range *unit = find_range(&lines->units, address);
    if (!unit)
        return false;
    struct position position = position_of(dwarf_getsrc_die(&unit->die, address)), calls[2] = {0};
    /* How many calls further out the answer lies. */
    unsigned steps = of_caller + (!position.file || is_system_header(position.file));
    struct range *function = steps > 0 ? find_function(lines, unit, address) : NULL;
    if (function)
        find_own_calls(&unit->die, function->die, address, calls);
    if (of_caller)
        return !calls[steps - 1].is_artificial && answer_with(&unit->die, calls[steps - 1], answer);
    return answer_with(&unit->die, calls[0].file ? calls[0] : position, answer);
}

bool report_lines_find(struct lines *lines, uint64_t address, struct lines_answer *answer)
{
    return find(lines, address, false, answer);
}

bool report_lines_find_caller(struct lines *lines, uint64_t address, struct lines_answer *answer)
{
    return find(lines, address, true, answer);
}

/* Several rows may have the address. dwarf_getsrc_die gives the last, which can be in the body already. */
bool report_lines_find_entry(struct lines *lines, uint64_t address, struct lines_answer *answer)
{
    struct range *unit = find_range(&lines->units, address);
    Dwarf_Lines *rows;
    size_t count;
    if (!unit || dwarf_getsrclines(&unit->die, &rows, &count) != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr start;
        bool ends, statement;
        if (dwarf_lineaddr(row, &start) == 0 && start == address && dwarf_lineendsequence(row, &ends) == 0 &&
            !ends && dwarf_linebeginstatement(row, &statement) == 0 && statement)
            return answer_with(&unit->die, position_of(row), answer);
    }
    return report_lines_find(lines, address, answer);
}
