/* Writes traces by hand, for tests. */
#ifndef OPENPOP_TESTSUITE_TRACE_HANDMADE_H
#define OPENPOP_TESTSUITE_TRACE_HANDMADE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/trace/checksum.h"

struct handmade {
    FILE *out;
    uint32_t sequence, size;
    uint64_t records[TRACE_MAX_BLOCK / sizeof(uint64_t)];
};

static inline void handmade_write(struct handmade *trace, const void *bytes, size_t size)
{
    if (fwrite(bytes, 1, size, trace->out) != size) {
        perror("cannot write a trace");
        exit(1);
    }
}

static inline void handmade_end_block(struct handmade *trace)
{
    struct trace_block block = trace_make_block(trace->sequence++, trace->records, trace->size);
    handmade_write(trace, &block, sizeof block);
    handmade_write(trace, trace->records, trace->size);
    trace->size = 0;
}

/* Adds `size` bytes of `record`, then `text` if there is one, and fills in head.size. */
static inline void handmade_add(struct handmade *trace, const void *record, size_t size, const char *text)
{
    size_t text_size = text ? strlen(text) + 1 : 0, whole = (size + text_size + 7) / 8 * 8;
    if (trace->size + whole > TRACE_MAX_BLOCK)
        handmade_end_block(trace);
    char *at = memset((char *)trace->records + trace->size, 0, whole);
    memcpy(at, record, size);
    memcpy(at + size, text ? text : "", text_size);
    ((struct trace_head *)at)->size = (uint16_t)whole;
    trace->size += (uint32_t)whole;
}

/* HANDMADE_ADD(trace, trace_fault, NULL, .head = {.kind = TRACE_FAULT}, ...) */
#define HANDMADE_ADD(trace, type, text, ...)                                                                 \
    handmade_add(trace, &(struct type){__VA_ARGS__}, sizeof(struct type), text)

/* Writes the header. */
static inline struct handmade *handmade_create(const char *path)
{
    struct handmade *trace = calloc(1, sizeof *trace);
    if (!trace || !(trace->out = fopen(path, "w"))) {
        perror(path);
        exit(1);
    }
    struct trace_header header = trace_make_header(TRACE_VERSION);
    handmade_write(trace, &header, sizeof header);
    return trace;
}

/* Also the start, and a domain of one CPU for each node. */
static inline struct handmade *handmade_open(const char *path, unsigned nodes, const char *command)
{
    struct handmade *trace = handmade_create(path);
    HANDMADE_ADD(trace, trace_start, command, .head.kind = TRACE_START, .fault_cost_ns = 30000,
                 .node_count = nodes, .domain_count = nodes, .page_size = 4096);
    for (unsigned node = 0; node < nodes; node++)
        HANDMADE_ADD(trace, trace_domain, NULL, .head.kind = TRACE_DOMAIN, .domain = node, .node = node,
                     .cpu_count = 1, .numa_node = -1);
    return trace;
}

/* Adds no TRACE_END. */
static inline void handmade_close(struct handmade *trace)
{
    handmade_end_block(trace);
    if (fclose(trace->out) != 0) {
        perror("cannot write a trace");
        exit(1);
    }
    free(trace);
}

#endif
