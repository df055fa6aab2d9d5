#include "tools/report/places.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/alloc.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define MOST_PLACES 32768
#define MOST_ADDRESSES 262144

/* What an address is taken for. Any other value is an instruction in a library, which that address led to. */
enum {
    AS_CODE,
    AS_REGION
};

static struct table by_address = TABLE_OF_LINKS(MOST_ADDRESSES);
static struct table by_identity = TABLE_OF_LINKS(MOST_PLACES);
static struct place elsewhere = {.text = "(other code)", .is_library = true};

static uint64_t hash_text(const char *text)
{
    uint64_t pair[2] = {0};
    for (; *text; text++) {
        pair[1] = (unsigned char)*text;
        pair[0] = table_hash(pair, 2);
    }
    return pair[0];
}

/* Sets `is_new` if the caller has to describe it. */
static struct place *intern(uint64_t first, uint64_t second, bool *is_new)
{
    struct table_link *link = table_add(&by_identity, (uint64_t[]){first, second});
    *is_new = link && !link->target;
    if (*is_new)
        link->target = base_alloc(1, sizeof(struct place));
    return link ? link->target : &elsewhere;
}

static void name(struct place *place)
{
    if (place->file)
        place->text = words_keep("%s:%u", basename(place->file), place->line);
    else if (place->function)
        place->text = place->function;
    else if (place->module)
        place->text = words_keep("%s+0x%" PRIx64, place->module->name, place->offset);
    else
        place->text = words_keep("0x%" PRIx64, place->offset);
}

static struct place *resolve(uint64_t address, bool as_region)
{
    struct module *module = modules_find(address);
    struct binary *binary = module && !module->is_runtime ? modules_binary(module) : NULL;
    uint64_t offset = module ? address - module->bias : address;
    const struct binary_symbol *symbol = binary ? binary_symbol(binary, offset) : NULL;
    struct lines *lines = binary ? binary_lines(binary) : NULL;
    struct lines_answer source = {0};
    if (lines)
        (as_region ? lines_find_entry : lines_find)(lines, offset, &source);

    bool is_new;
    struct place *place = source.file ? intern(hash_text(source.file), source.line, &is_new)
                                      : intern(symbol ? symbol->address + module->bias : address, 0, &is_new);
    if (is_new) {
        *place = (struct place){
            .file = source.file ? words_keep("%s", source.file) : NULL,
            .line = source.line,
            .function = symbol ? binary_demangle(symbol->name) : NULL,
            .module = module,
            .offset = offset,
            .is_library = !module || module->is_system || source.in_system_header,
        };
        /* A call into a library passes through there, and reads the GOT. */
        if (binary && !symbol && strncmp(binary_section(binary, offset), ".plt", 4) == 0) {
            place->function = "the PLT";
            place->is_library = true;
        }
        name(place);
    }
    free(source.file);
    return place;
}

static struct place *look_up(uint64_t address, uint64_t role)
{
    struct table_link *link = table_add(&by_address, (uint64_t[]){address, role});
    if (link && !link->target)
        link->target = resolve(address, role == AS_REGION);
    return link ? link->target : &elsewhere;
}

struct place *places_of_code(uint64_t instruction)
{
    return look_up(instruction, AS_CODE);
}

struct place *places_of_call(uint64_t return_address)
{
    return look_up(return_address - 1, AS_CODE);
}

struct place *places_of_region(uint64_t function)
{
    return look_up(function, AS_REGION);
}

/* GCC gives the call no line of its own, so it seems to belong to whatever came before. */
struct place *places_of_single(uint64_t return_address)
{
    struct module *module = modules_find(return_address);
    uint64_t block = module && !module->is_runtime
                         ? binary_if_true(modules_binary(module), return_address - module->bias)
                         : 0;
    return block ? places_of_code(block + module->bias) : places_of_call(return_address);
}

/* glibc has a variant of each string function for each processor, such as __memmove_avx_unaligned_erms, and
 * names them only in its debug information. Its memcpy is memmove. */
static const char *library_name(const struct place *inner)
{
    const char *function = inner->function;
    if (!function)
        return inner->module ? inner->module->name : inner->text;
    if (strncmp(function, "__mem", 5) != 0 && strncmp(function, "__str", 5) != 0)
        return function;
    return strncmp(function, "__memmove", 9) == 0
               ? "memcpy"
               : words_keep("%.*s", (int)strcspn(function + 2, "_"), function + 2);
}

static struct place *leading_to(const struct place *outer, const struct place *inner, bool is_region)
{
    const uint64_t key[] = {(uintptr_t)outer + is_region, (uintptr_t)inner};
    struct table_link *link = table_add(&by_address, key);
    if (!link || link->target)
        return link ? link->target : &elsewhere;
    const char *inside = library_name(inner);
    bool is_new;
    struct place *place = link->target = intern(key[0], hash_text(inside), &is_new);
    if (is_new) {
        *place = *outer;
        place->text = words_keep(is_region ? "%s (region; in %s)" : "%s (in %s)", outer->text, inside);
        place->inside = inside;
        place->is_region = is_region;
        place->tally = (struct tally){0};
        place->vote = (struct vote){0};
    }
    return place;
}

static bool is_own_return_address(uint64_t word)
{
    struct module *module = modules_find(word);
    return module && !module->is_system && binary_follows_call(modules_binary(module), word - module->bias) &&
           !places_of_call(word)->is_library;
}

struct place *places_of_fault(const struct trace_fault *fault)
{
    struct place *inner = places_of_code(fault->code);
    if (!inner->is_library)
        return inner;
    if (is_own_return_address(fault->caller))
        return leading_to(places_of_call(fault->caller), inner, false);
    if (fault->region && !(fault->head.flags & TRACE_FAULT_OUTSIDE))
        return leading_to(places_of_region(fault->region), inner, true);
    static const struct place serial = {.text = "outside regions", .is_library = true};
    return inner->module && !inner->file ? leading_to(&serial, inner, false) : inner;
}

static int by_cost(const void *left, const void *right)
{
    return tally_order(&(*(struct place *const *)left)->tally, &(*(struct place *const *)right)->tally);
}

struct place **places_ranked(size_t *count)
{
    struct place **ranked = NULL;
    const struct table_link *links = by_identity.items;
    *count = 0;
    for (size_t i = 0; i <= by_identity.count; i++) {
        struct place *place = i < by_identity.count ? links[i].target : &elsewhere;
        if (place->tally.faults > 0)
            *TABLE_APPEND(ranked, *count) = place;
    }
    TABLE_SORT(ranked, *count, by_cost);
    return ranked;
}

bool places_overflowed(void)
{
    return by_address.overflowed || by_identity.overflowed;
}
