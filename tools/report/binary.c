#include "tools/report/binary.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/arch/decode.h"
#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define LONGEST_BUILD_ID 64
#define FORTRAN_MODULE "_MOD_"
#define ANONYMOUS "(anonymous namespace)::"
#define LONGEST_TEMPLATE_ARGUMENTS 16

/* From libstdc++, whose header is not for C. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct import {
    uint64_t slot; /* in the GOT */
    const char *name;
    uint64_t address; /* 0 unless this file defines it too, as a library does what it exports */
};

struct binary {
    enum report_binary_state state;
    Elf *elf;
    Elf *debug_elf; /* a separate file of debug information */
    struct lines *lines;
    struct report_binary_symbol *symbols; /* by address */
    size_t symbol_count;
    struct import *imports; /* by slot */
    size_t import_count;
};

/* Holds no descriptor afterwards: a program may have more libraries than we may have open files. */
static Elf *open_elf(const char *path)
{
    /* The path is from the trace, and may name a pipe or a device by now. */
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(file);
    return elf;
}

/* The trace may hold only the start of a long ID. */
static bool has_build_id(Elf *elf, const uint8_t *wanted, size_t size)
{
    const void *found;
    return dwelf_elf_gnu_build_id(elf, &found) >= (ssize_t)size && memcmp(found, wanted, size) == 0;
}

/* Frees `path`. */
static Elf *open_same_build(char *path, const uint8_t *build_id, size_t size)
{
    Elf *elf = open_elf(path);
    free(path);
    if (!elf || has_build_id(elf, build_id, size))
        return elf;
    elf_end(elf);
    return NULL;
}

/* Looks for a separate file of debug information in the places where gdb does. */
static Elf *open_debug_file(Elf *elf, const char *path)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    if (size < 2 || size > LONGEST_BUILD_ID)
        return NULL;
    const uint8_t *id = bytes;
    char hex[2 * LONGEST_BUILD_ID + 1];
    for (ssize_t i = 0; i < size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", id[i]);
    Elf *found =
        open_same_build(command_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2), id, size);

    static const char *const around_folder[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    for (size_t i = 0; link && !found && i < BASE_COUNT(around_folder); i++)
        found = open_same_build(
            command_format("%s%.*s%s%s", around_folder[i][0], folder, path, around_folder[i][1], link), id,
            size);
    return found;
}

/* Returns whether the file has a table of that type. */
static bool read_symbols(struct binary *binary, Elf *elf, GElf_Word table_type)
{
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    do
        section = elf_nextscn(elf, section);
    while (section && !(gelf_getshdr(section, &header) && header.sh_type == table_type));
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && *name && symbol.st_size > 0 && symbol.st_shndx != SHN_UNDEF &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT))
            *TABLE_APPEND(binary->symbols, binary->symbol_count) =
                (struct report_binary_symbol){symbol.st_value, symbol.st_size, name, type != STT_OBJECT};
    }
    return data != NULL;
}

static void read_imports(struct binary *binary, Elf *elf)
{
    GElf_Shdr header, table;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !gelf_getshdr(elf_getscn(elf, header.sh_link), &table) || table.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL);
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        GElf_Rela relocation;
        GElf_Sym symbol;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
            const char *name = gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)
                                   ? elf_strptr(elf, table.sh_link, symbol.st_name)
                                   : NULL;
            if (name && *name)
                *TABLE_APPEND(binary->imports, binary->import_count) = (struct import){
                    relocation.r_offset, name, symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value};
        }
    }
    TABLE_SORT(binary->imports, binary->import_count, report_table_by_first_word);
}

/* Of several names for one address the shortest comes last, and is the one found. */
static int by_address(const void *left, const void *right)
{
    const struct report_binary_symbol *a = left, *b = right;
    return a->address != b->address ? TABLE_ORDER(a->address, b->address)
                                    : TABLE_ORDER(strlen(b->name), strlen(a->name));
}

struct binary *report_binary_open(const char *path, const uint8_t *build_id, size_t build_id_size,
                                  bool with_lines)
{
    struct binary *binary = base_alloc(1, sizeof *binary);
    elf_version(EV_CURRENT);
    Elf *elf = open_elf(path);
    if (!elf || (build_id_size > 0 && !has_build_id(elf, build_id, build_id_size))) {
        binary->state = elf ? BINARY_CHANGED : BINARY_MISSING;
        elf_end(elf);
        return binary;
    }
    binary->elf = elf;
    binary->lines = with_lines ? report_lines_open(elf) : NULL;
    if (!binary->lines)
        binary->debug_elf = open_debug_file(elf, path);
    if (binary->debug_elf && with_lines)
        binary->lines = report_lines_open(binary->debug_elf);

    bool has_all = read_symbols(binary, elf, SHT_SYMTAB) ||
                   (binary->debug_elf && read_symbols(binary, binary->debug_elf, SHT_SYMTAB));
    if (!has_all)
        read_symbols(binary, elf, SHT_DYNSYM);
    TABLE_SORT(binary->symbols, binary->symbol_count, by_address);
    read_imports(binary, elf);
    binary->state = binary->lines ? BINARY_LINES : has_all ? BINARY_SYMBOLS : BINARY_STRIPPED;
    return binary;
}

enum report_binary_state report_binary_state(const struct binary *binary)
{
    return binary->state;
}

const struct report_binary_symbol *report_binary_symbol(const struct binary *binary, uint64_t address)
{
    size_t count = TABLE_UP_TO(binary->symbols, binary->symbol_count, address);
    const struct report_binary_symbol *symbol = count > 0 ? &binary->symbols[count - 1] : NULL;
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

const char *report_binary_section(const struct binary *binary, uint64_t address)
{
    size_t names;
    if (!binary->elf || elf_getshdrstrndx(binary->elf, &names) != 0)
        return "";
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            address - header.sh_addr < header.sh_size) {
            const char *name = elf_strptr(binary->elf, names, header.sh_name);
            return name ? name : "";
        }
    }
    return "";
}

struct lines *report_binary_lines(const struct binary *binary)
{
    return binary->lines;
}

/* NULL unless all of it is code. */
static const uint8_t *code_at(Elf *elf, uint64_t address, size_t length)
{
    size_t size;
    const char *file = elf ? elf_rawfile(elf, &size) : NULL;
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset && offset <= segment.p_filesz &&
            length <= segment.p_filesz - offset)
            return (const uint8_t *)file + segment.p_offset + offset;
    }
    return NULL;
}

bool report_binary_follows_call(const struct binary *binary, uint64_t address)
{
    const uint8_t *code = code_at(binary->elf, address - ARCH_DECODE_CALL_SIZE, ARCH_DECODE_CALL_SIZE);
    return code && arch_decode_ends_with_call(code);
}

uint64_t report_binary_if_true(const struct binary *binary, uint64_t return_address)
{
    const uint8_t *code = code_at(binary->elf, return_address, ARCH_DECODE_BRANCH_SIZE);
    return code ? arch_decode_target_if_true(code, return_address) : 0;
}

static uint64_t callee_at(const struct binary *binary, uint64_t address)
{
    const uint8_t *code = code_at(binary->elf, address, ARCH_DECODE_JUMP_SIZE);
    return code ? arch_decode_callee(code, address, ARCH_DECODE_JUMP_SIZE) : 0;
}

static const struct import *import_at(const struct binary *binary, uint64_t slot)
{
    size_t count = TABLE_UP_TO(binary->imports, binary->import_count, slot);
    return count > 0 && binary->imports[count - 1].slot == slot ? &binary->imports[count - 1] : NULL;
}

/* Tries every byte as the start of an instruction. Bytes that only look like a call are harmless, since they
 * hardly ever lead exactly to a function. */
unsigned report_binary_classify_calls(const struct binary *binary, uint64_t function,
                                      unsigned (*classify)(const char *name))
{
    struct table reached = TABLE_OF(uint64_t, 1, binary->symbol_count + 1);
    report_table_add(&reached, &function);
    unsigned classes = 0;
    for (size_t i = 0; i < reached.count; i++) {
        const struct report_binary_symbol *caller =
            report_binary_symbol(binary, ((uint64_t *)reached.items)[i]);
        const uint8_t *code =
            caller && caller->size < UINT32_MAX
                ? code_at(binary->elf, caller->address, caller->size + ARCH_DECODE_JUMP_SIZE)
                : NULL;
        for (uint64_t at = 0; code && at < caller->size; at++) {
            uint64_t target = arch_decode_callee(code + at, caller->address + at, caller->size - at);
            if (!target)
                continue;
            const struct import *import = import_at(binary, target);
            if (!import && !report_binary_symbol(binary, target))
                import = import_at(binary, callee_at(binary, target));
            if (import) {
                classes |= classify(import->name);
                target = import->address;
            }
            const struct report_binary_symbol *callee = report_binary_symbol(binary, target);
            if (callee && callee->address == target)
                report_table_add(&reached, &target);
        }
    }
    free(reached.items);
    free(reached.slots);
    return classes;
}

const char *report_binary_demangle(const char *name)
{
    /* A variable that was copied from a library carries its version: stdout@GLIBC_2.2.5. */
    const char *plain = report_words_keep("%.*s", (int)strcspn(name, "@"), name);
    const char *in_module = strncmp(plain, "__", 2) == 0 ? strstr(plain + 2, FORTRAN_MODULE) : NULL;
    if (in_module)
        return report_words_keep("%.*s::%s", (int)(in_module - plain - 2), plain + 2,
                                 in_module + strlen(FORTRAN_MODULE));
    /* Without the test of its prefix, a variable `d` would be read as the type `double`. */
    int status;
    char *spelled = strncmp(plain, "_Z", 2) == 0 ? __cxa_demangle(plain, NULL, NULL, &status) : NULL;
    const char *kept = spelled ? report_words_keep("%s", spelled) : plain;
    free(spelled);
    return kept;
}

/* The length of the text up to and including the bracket that closes its first character. */
static size_t bracketed_length(const char *text)
{
    char closing = *text == '(' ? ')' : '>';
    size_t length = 1;
    for (unsigned depth = 1; depth > 0 && text[length]; length++)
        depth += (text[length] == *text) - (text[length] == closing);
    return length;
}

const char *report_binary_short_name(const char *name)
{
    const char *rest = report_binary_demangle(name);
    if (strncmp(name, "_Z", 2) != 0)
        return rest;
    char *text = base_alloc(strlen(rest) + 1, 1), *end = text;
    const char *start = text, *last_word = text;
    for (size_t length; *rest; rest += length) {
        length = *rest == '(' || *rest == '<' ? bracketed_length(rest) : 1;
        if (strncmp(rest, "operator", 8) == 0 && (end == text || end[-1] == ':' || end[-1] == ' ')) {
            /* Its brackets and spaces are part of the name. */
            length = 8 + (strncmp(rest + 8, "()", 2) == 0 ? 2 : strspn(rest + 8, "<=>- "));
            end = mempcpy(end, rest, length);
        } else if (strncmp(rest, ANONYMOUS, strlen(ANONYMOUS)) == 0) {
            length = strlen(ANONYMOUS);
        } else if (*rest == '(') {
            /* Only a function template has its return type in its name. */
            if (start == text && end > text && end[-1] == '>')
                start = last_word;
            length += strncmp(rest + length, " const", 6) == 0 ? 6 : 0;
        } else if (length > LONGEST_TEMPLATE_ARGUMENTS) {
            end = stpcpy(end, "<...>");
        } else {
            end = mempcpy(end, rest, length);
            last_word = *rest == ' ' ? end : last_word;
        }
    }
    const char *kept = report_words_keep("%s", start);
    free(text);
    return kept;
}
