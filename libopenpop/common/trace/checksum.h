/* The checksums of a trace. Pure, and without libc. Any thread, after the first call has returned. */
#ifndef OPENPOP_TRACE_CHECKSUM_H
#define OPENPOP_TRACE_CHECKSUM_H

#include <stddef.h>

#include "common/trace/format.h"

uint32_t trace_checksum(const void *bytes, size_t size);

struct trace_header trace_make_header(uint32_t version);
struct trace_block trace_make_block(uint32_t sequence, const void *records, uint32_t size);

#endif
