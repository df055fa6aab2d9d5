/* The reader, on traces that are sound, cut short, damaged or from a later release. */
#include <unistd.h>

#include "common/base/compiler.h"
#include "support/unit.h"
#include "tools/trace/handmade.h"
#include "tools/trace/reader.h"

#define NODES 2

static char path[] = "trace-XXXXXX";

struct outcome {
    unsigned faults;
    bool complete;
    char error[512];
};

static struct outcome read_all(void)
{
    struct outcome outcome = {0};
    struct trace_reader *reader = trace_reader_open(path);
    for (const union trace_record *record; (record = trace_reader_next(reader));)
        outcome.faults += record->head.kind == TRACE_FAULT;
    outcome.complete = trace_reader_is_complete(reader);
    if (trace_reader_error(reader))
        (void)snprintf(outcome.error, sizeof outcome.error, "%s", trace_reader_error(reader));
    trace_reader_close(reader);
    return outcome;
}

static void expect_error(const char *part)
{
    struct outcome outcome = read_all();
    if (!strstr(outcome.error, part) || !strstr(outcome.error, path))
        fail_msg("'%s' is not about %s and '%s'", outcome.error, path, part);
}

static void add_fault(struct handmade *trace, uint64_t time)
{
    HANDMADE_ADD(trace, trace_fault, NULL, .head = {.kind = TRACE_FAULT, .time = time});
}

static void end(struct handmade *trace)
{
    HANDMADE_ADD(trace, trace_head, NULL, .kind = TRACE_END);
    handmade_close(trace);
}

/* The start, three faults and the end, each in a block. Returns its size. */
static size_t write_small(uint8_t *bytes, size_t room)
{
    struct handmade *trace = handmade_open(path, NODES, "small");
    for (unsigned i = 0; i < 3; i++) {
        handmade_end_block(trace);
        add_fault(trace, i);
    }
    handmade_end_block(trace);
    end(trace);
    FILE *in = fopen(path, "r");
    size_t size = fread(bytes, 1, room, in);
    assert_int_equal(fclose(in), 0);
    assert_true(size < room);
    return size;
}

static void write_bytes(const void *bytes, size_t size)
{
    /* Some file systems go to the disk for a file that is emptied and written again. */
    unlink(path);
    FILE *out = fopen(path, "wx");
    assert_int_equal(fwrite(bytes, 1, size, out), size);
    assert_int_equal(fclose(out), 0);
}

#define FAULT_BLOCK (sizeof(struct trace_block) + sizeof(struct trace_fault))
#define END_BLOCK (sizeof(struct trace_block) + sizeof(struct trace_head))

static void checksum_is_that_of_zlib(void **state)
{
    (void)state;
    assert_int_equal(trace_checksum("123456789", 9), 0xcbf43926);
}

static void every_cut_keeps_the_whole_blocks(void **state)
{
    (void)state;
    uint8_t bytes[1024];
    size_t size = write_small(bytes, sizeof bytes), first_fault = size - END_BLOCK - 3 * FAULT_BLOCK;
    for (size_t cut = 0; cut <= size; cut++) {
        write_bytes(bytes, cut);
        if (cut < first_fault) {
            expect_error(cut == 0                            ? "is empty"
                         : cut < sizeof(struct trace_header) ? "not a trace"
                                                             : "cut short");
            continue;
        }
        struct outcome outcome = read_all();
        assert_string_equal(outcome.error, "");
        assert_int_equal(outcome.faults, (cut - first_fault) / FAULT_BLOCK);
        assert_int_equal(outcome.complete, cut == size);
    }
}

static void every_changed_byte_is_found(void **state)
{
    (void)state;
    uint8_t bytes[1024];
    size_t size = write_small(bytes, sizeof bytes);
    for (size_t at = 0; at < size; at++) {
        bytes[at] ^= 1U << at % 8;
        write_bytes(bytes, size);
        expect_error(at < strlen(TRACE_MAGIC) ? "not a trace" : "is damaged at byte");
        bytes[at] ^= 1U << at % 8;
    }
}

static void missing_and_surplus_blocks_are_found(void **state)
{
    (void)state;
    uint8_t bytes[1024] = {0};
    size_t size = write_small(bytes, sizeof bytes);
    write_bytes(bytes, size + 1);
    expect_error("more after the end");
    memmove(bytes + size - END_BLOCK - FAULT_BLOCK, bytes + size - END_BLOCK, END_BLOCK);
    write_bytes(bytes, size - FAULT_BLOCK);
    expect_error("a block is missing");
}

static void a_newer_version_is_refused(void **state)
{
    (void)state;
    struct trace_header header = trace_make_header(TRACE_VERSION + 1);
    write_bytes(&header, sizeof header);
    expect_error("use a newer one");
}

static void new_kinds_and_fields_are_skipped(void **state)
{
    (void)state;
    struct handmade *trace = handmade_open(path, NODES, "later");
    union {
        struct trace_head head;
        char room[2 * sizeof(struct trace_fault)];
    } longer = {.head.kind = TRACE_KINDS};
    handmade_add(trace, &longer, sizeof longer, NULL);
    longer.head.kind = TRACE_FAULT;
    handmade_add(trace, &longer, sizeof longer, NULL);
    end(trace);
    struct outcome outcome = read_all();
    assert_string_equal(outcome.error, "");
    assert_int_equal(outcome.faults, 1);
}

static void impossible_values_are_refused(void **state)
{
    (void)state;
    static const union trace_record records[] = {
        {.head = {.kind = 0}},
        {.head = {.kind = TRACE_FAULT, .node = NODES}},
        {.head = {.kind = TRACE_FAULT, .time = TRACE_MAX_NS + 1}},
        {.start = {.head.kind = TRACE_START, .node_count = 1, .domain_count = 1, .page_size = 4096}},
        {.domain = {.head.kind = TRACE_DOMAIN, .domain = NODES}},
        {.module = {.head.kind = TRACE_MODULE, .build_id_size = TRACE_MAX_BUILD_ID + 1}},
        {.module = {.head.kind = TRACE_MODULE, .start = 1}},
        {.fault = {.head.kind = TRACE_FAULT, .thread = TRACE_MAX_THREADS}},
        {.fault = {.head.kind = TRACE_FAULT, .ns = UINT64_MAX}},
        {.migration = {.head.kind = TRACE_MIGRATION, .to = NODES}},
        {.region = {.head.kind = TRACE_REGION, .nodes = 1U << NODES}},
        {.share = {.head.kind = TRACE_SHARE, .domain = NODES}},
        {.region_total = {.head.kind = TRACE_REGION_TOTAL, .team_size = TRACE_MAX_THREADS + 1}},
        {.share_total = {.head.kind = TRACE_SHARE_TOTAL, .barrier_ns = UINT64_MAX}},
        {.single_total = {.head.kind = TRACE_SINGLE_TOTAL, .thread = TRACE_MAX_THREADS}},
        {.decision = {.head.kind = TRACE_DECISION, .decision[31] = 'x'}},
        {.memory = {.head.kind = TRACE_MEMORY, .caller_count = TRACE_MAX_CALLERS}},
        {.memory = {.head.kind = TRACE_MEMORY, .address = 1, .size = UINT64_MAX}},
        {.release = {.head.kind = TRACE_RELEASE, .address = 1, .size = UINT64_MAX}},
    };
    for (size_t i = 0; i < BASE_COUNT(records); i++) {
        struct handmade *trace = handmade_open(path, NODES, "impossible");
        handmade_add(trace, &records[i], sizeof *records, "");
        end(trace);
        expect_error("impossible values");
    }
}

static void impossible_sizes_are_refused(void **state)
{
    (void)state;
    static const uint16_t sizes[] = {0, 8, 16, sizeof(struct trace_fault) - 4,
                                     sizeof(struct trace_fault) + 8};
    for (size_t i = 0; i < BASE_COUNT(sizes); i++) {
        struct handmade *trace = handmade_open(path, NODES, "impossible");
        handmade_end_block(trace);
        add_fault(trace, 0);
        memcpy((char *)trace->records + offsetof(struct trace_head, size), &sizes[i], sizeof *sizes);
        handmade_close(trace);
        expect_error("impossible");
    }
}

/* More than the window holds, twice over. */
static void records_come_in_order_of_time(void **state)
{
    (void)state;
    enum {
        FAULTS = 200000
    };
    uint64_t seed = 1;
    struct handmade *trace = handmade_open(path, NODES, "disorder");
    for (unsigned i = 0; i < FAULTS; i++)
        add_fault(trace, i + unit_random(&seed) % 50000);
    end(trace);
    struct trace_reader *reader = trace_reader_open(path);
    for (unsigned pass = 0; pass < 2; pass++) {
        struct trace_head last = {0};
        unsigned faults = 0;
        assert_true(trace_reader_rewind(reader) && trace_reader_progress(reader) < 0.5);
        for (const union trace_record *record; (record = trace_reader_next(reader)); last = record->head) {
            assert_true(record->head.time >= last.time || record->head.kind == TRACE_END);
            faults += record->head.kind == TRACE_FAULT;
        }
        assert_true(faults == FAULTS && last.kind == TRACE_END && trace_reader_progress(reader) == 1);
    }
    trace_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_is_that_of_zlib),
        cmocka_unit_test(every_cut_keeps_the_whole_blocks),
        cmocka_unit_test(every_changed_byte_is_found),
        cmocka_unit_test(missing_and_surplus_blocks_are_found),
        cmocka_unit_test(a_newer_version_is_refused),
        cmocka_unit_test(new_kinds_and_fields_are_skipped),
        cmocka_unit_test(impossible_values_are_refused),
        cmocka_unit_test(impossible_sizes_are_refused),
        cmocka_unit_test(records_come_in_order_of_time),
    };
    if (close(mkstemp(path)) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}
