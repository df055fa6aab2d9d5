#include "tools/report/places.h"

#include <inttypes.h>
#include <string.h>

#include "tools/report/table.h"
#include "tools/report/words.h"

#define MOST_PLACES 32768
#define MOST_ADDRESSES 262144

/* The second word of a key in by_address. For a fault inside a library, the key is instead the caller's place
 * and the library's. */
enum {
    AS_CODE,
    AS_REGION,
    AS_INLINED_CALLER /* the same as AS_CODE where nothing was inlined */
};

static struct table by_address = TABLE_OF_LINKS(MOST_ADDRESSES);
static struct table by_identity = TABLE_OF_LINKS(MOST_PLACES);
static struct place elsewhere = {.text = "(other code)", .is_library = true};

static uint64_t hash_text(const char *text)
{
    uint64_t pair[2] = {0};
    for (; *text; text++) {
        pair[1] = (unsigned char)*text;
        pair[0] = report_table_hash(pair, 2);
    }
    return pair[0];
}

/* A new place has no text yet. */
static struct place *intern(uint64_t first, uint64_t second)
{
    struct place *place = report_table_intern(&by_identity, first, second, sizeof *place);
    return place ? place : &elsewhere;
}

static void name(struct place *place)
{
    if (place->file)
        place->text = report_words_keep("%s:%u", basename(place->file), place->line);
    else if (place->function)
        place->text = place->short_function;
    else if (place->module)
        place->text = report_words_keep("%s+0x%" PRIx64, place->module->name, place->offset);
    else
        place->text = report_words_keep("0x%" PRIx64, place->offset);
}

static struct place *resolve(uint64_t address, uint64_t role)
{
    struct module *module = report_modules_find(address);
    struct binary *binary = module && !module->is_runtime ? report_modules_binary(module) : NULL;
    uint64_t offset = module ? address - module->bias : address;
    const struct report_binary_symbol *symbol = binary ? report_binary_symbol(binary, offset) : NULL;
    struct lines *lines = binary ? report_binary_lines(binary) : NULL;
    struct lines_answer source = {0};
    if (lines && !(role == AS_INLINED_CALLER && report_lines_find_caller(lines, offset, &source)))
        (role == AS_REGION ? report_lines_find_entry : report_lines_find)(lines, offset, &source);

    struct place *place = source.file ? intern(hash_text(source.file), source.line)
                                      : intern(symbol ? symbol->address + module->bias : address, 0);
    if (!place->text) {
        *place = (struct place){
            .file = source.file ? report_words_keep("%s", source.file) : NULL,
            .line = source.line,
            .function = symbol ? report_binary_demangle(symbol->name) : NULL,
            .short_function = symbol ? report_binary_short_name(symbol->name) : NULL,
            .module = module,
            .offset = offset,
            .is_library = !module || module->is_system || source.in_system_header,
        };
        /* A call into a library passes through the PLT, which reads the GOT. */
        if (binary && !symbol && strncmp(report_binary_section(binary, offset), ".plt", 4) == 0) {
            place->function = place->short_function = "the PLT";
            place->is_library = true;
        }
        name(place);
    }
    free(source.file);
    return place;
}

static struct place *look_up(uint64_t address, uint64_t role)
{
    struct table_link *link = report_table_add(&by_address, (uint64_t[]){address, role});
    if (link && !link->target)
        link->target = resolve(address, role);
    return link ? link->target : &elsewhere;
}

struct place *report_places_of_code(uint64_t instruction)
{
    return look_up(instruction, AS_CODE);
}

struct place *report_places_of_call(uint64_t return_address)
{
    return look_up(return_address - 1, AS_CODE);
}

struct place *report_places_of_inlined_caller(uint64_t return_address)
{
    struct place *caller = look_up(return_address - 1, AS_INLINED_CALLER);
    return caller->file && caller != report_places_of_call(return_address) ? caller : NULL;
}

struct place *report_places_of_region(uint64_t function)
{
    return look_up(function, AS_REGION);
}

/* GCC gives the call no line of its own, so it seems to belong to whatever came before. */
struct place *report_places_of_single(uint64_t return_address)
{
    struct module *module = report_modules_find(return_address);
    uint64_t block = module && !module->is_runtime
                         ? report_binary_if_true(report_modules_binary(module), return_address - module->bias)
                         : 0;
    return block ? report_places_of_code(block + module->bias) : report_places_of_call(return_address);
}

/* glibc has a variant of each string function for each processor, such as __memmove_avx_unaligned_erms, and
 * names them only in its debug information. Its memcpy is memmove. */
static const char *library_name(const struct place *inner)
{
    const char *function = inner->short_function;
    if (!function)
        return inner->module ? inner->module->name : inner->text;
    if (strncmp(function, "__mem", 5) != 0 && strncmp(function, "__str", 5) != 0)
        return function;
    return strncmp(function, "__memmove", 9) == 0
               ? "memcpy"
               : report_words_keep("%.*s", (int)strcspn(function + 2, "_"), function + 2);
}

static struct place *leading_to(const struct place *outer, const struct place *inner, bool is_region)
{
    const uint64_t key[] = {(uintptr_t)outer + is_region, (uintptr_t)inner};
    struct table_link *link = report_table_add(&by_address, key);
    if (!link || link->target)
        return link ? link->target : &elsewhere;
    const char *inside = library_name(inner);
    struct place *place = link->target = intern(key[0], hash_text(inside));
    if (!place->text) {
        *place = *outer;
        place->text = report_words_keep(is_region ? "%s (region; in %s)" : "%s (in %s)", outer->text, inside);
        place->inside = inside;
        place->is_region = is_region;
        place->tally = (struct tally){0};
        place->vote = (struct vote){0};
    }
    return place;
}

static struct place *with_inlined_caller(struct place *inner, uint64_t instruction)
{
    const struct place *caller = report_places_of_inlined_caller(instruction + 1);
    if (!caller || !inner->file || strcmp(caller->file, inner->file) == 0)
        return inner;
    struct place *place = intern((uintptr_t)caller, (uintptr_t)inner);
    if (!place->text) {
        *place = *inner;
        place->text = report_words_keep("%s via %s", inner->text, caller->text);
        place->tally = (struct tally){0};
        place->vote = (struct vote){0};
    }
    return place;
}

static bool is_own_return_address(uint64_t word)
{
    struct module *module = report_modules_find(word);
    return module && !module->is_system &&
           report_binary_follows_call(report_modules_binary(module), word - module->bias) &&
           !report_places_of_call(word)->is_library;
}

struct place *report_places_of_fault(const struct trace_fault *fault)
{
    struct place *inner = report_places_of_code(fault->code);
    if (!inner->is_library)
        return with_inlined_caller(inner, fault->code);
    if (is_own_return_address(fault->caller))
        return leading_to(report_places_of_call(fault->caller), inner, false);
    if (fault->region && !(fault->head.flags & TRACE_FAULT_OUTSIDE))
        return leading_to(report_places_of_region(fault->region), inner, true);
    static const struct place serial = {.text = "outside regions", .is_library = true};
    return inner->module && !inner->file ? leading_to(&serial, inner, false) : inner;
}

struct place **report_places_ranked(size_t *count)
{
    struct place **ranked = NULL;
    const struct table_link *links = by_identity.items;
    *count = 0;
    for (size_t i = 0; i <= by_identity.count; i++) {
        struct place *place = i < by_identity.count ? links[i].target : &elsewhere;
        if (place->tally.faults > 0)
            *TABLE_APPEND(ranked, *count) = place;
    }
    TABLE_SORT(ranked, *count, report_tally_by_cost);
    return ranked;
}

bool report_places_overflowed(void)
{
    return by_address.overflowed || by_identity.overflowed;
}
