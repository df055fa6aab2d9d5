#include "tools/trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/trace/checksum.h"
#include "tools/trace/check.h"
#include "tools/trace/window.h"

struct trace_reader {
    char *path;
    int file;
    uint64_t file_size; /* when it was opened */
    char error[PATH_MAX + 256];
    struct trace_start *start;
    struct trace_window window;

    uint64_t offset;   /* of the next block */
    uint32_t sequence; /* of that */
    uint32_t size, at; /* of the records of this block, and of the next among them */
    bool complete, exhausted;
    uint64_t records[TRACE_MAX_BLOCK / sizeof(uint64_t)];
};

/* Returns false. */
__attribute__((format(printf, 2, 3))) static bool fail(struct trace_reader *reader, const char *format, ...)
{
    int used = snprintf(reader->error, sizeof reader->error, "'%.*s' ", PATH_MAX, reader->path);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reader->error + used, sizeof reader->error - (size_t)used, format, arguments);
    va_end(arguments);
    return false;
}

static bool damaged(struct trace_reader *reader, uint64_t offset, const char *how)
{
    return fail(reader, "is damaged at byte %" PRIu64 ": %s", offset, how);
}

/* False, with no error, if the file ends first. */
static bool read_part(struct trace_reader *reader, void *part, size_t size)
{
    if (size > reader->file_size - reader->offset)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(reader->file, (char *)part + done, size - done, (off_t)(reader->offset + done));
        if (got <= 0)
            return fail(reader, "cannot be read: %s", got < 0 ? strerror(errno) : "it has shrunk meanwhile");
        done += (size_t)got;
    }
    reader->offset += size;
    return true;
}

static bool read_block(struct trace_reader *reader)
{
    struct trace_block block;
    uint64_t offset = reader->offset;
    if (reader->complete && offset < reader->file_size)
        return damaged(reader, offset, "there is more after the end of the trace");
    if (!read_part(reader, &block, sizeof block))
        return false;
    if (block.checksum != trace_checksum(&block, offsetof(struct trace_block, checksum)))
        return damaged(reader, offset, "the checksum of a block's header is wrong");
    if (block.sequence != reader->sequence++)
        return damaged(reader, offset, "a block is missing or out of order");
    if (block.size > TRACE_MAX_BLOCK || block.size % 8 != 0)
        return damaged(reader, offset, "a block has an impossible size");
    if (!read_part(reader, reader->records, block.size))
        return false;
    if (block.records_checksum != trace_checksum(reader->records, block.size))
        return damaged(reader, offset, "the checksum of a block is wrong");
    reader->size = block.size;
    reader->at = 0;
    return true;
}

static const char *flaw_of(const struct trace_reader *reader, const union trace_record *record, size_t room)
{
    const struct trace_head *head = &record->head;
    if (room < sizeof *head || head->size < sizeof *head || head->size % 8 != 0 ||
        head->size > BASE_MIN(room, TRACE_MAX_RECORD))
        return "a record has an impossible size";
    if (reader->complete)
        return "there is more after the end of the trace";
    if (!reader->start && (head->kind != TRACE_START || head->size < sizeof *reader->start))
        return "the trace does not begin with its start";
    if (head->kind == 0 || (head->kind < TRACE_KINDS &&
                            !trace_record_is_sound(record, reader->start ? reader->start : &record->start)))
        return "a record has impossible values";
    return NULL;
}

/* In the file's order, and of any kind. */
static const union trace_record *read_record(struct trace_reader *reader)
{
    while (reader->at == reader->size)
        if (!read_block(reader))
            return NULL;
    const union trace_record *record = (const void *)((const char *)reader->records + reader->at);
    const char *flaw = flaw_of(reader, record, reader->size - reader->at);
    if (flaw) {
        damaged(reader, reader->offset - reader->size + reader->at, flaw);
        return NULL;
    }
    reader->at += record->head.size;
    reader->complete = record->head.kind == TRACE_END;
    return record;
}

static bool read_header(struct trace_reader *reader)
{
    struct trace_header header;
    if (reader->file_size == 0)
        return fail(reader, "is empty: no traced program has run a parallel region or exited");
    bool whole = read_part(reader, &header, sizeof header);
    if (*reader->error)
        return false;
    if (!whole || memcmp(header.magic, TRACE_MAGIC, sizeof header.magic) != 0)
        return fail(reader, "is not a trace: make one with 'openpop run --trace FILE'");
    if (header.checksum != trace_make_header(header.version).checksum || header.version == 0)
        return damaged(reader, 0, "its header is wrong");
    if (header.version > TRACE_VERSION)
        return fail(reader,
                    "has trace format version %" PRIu32 ", and this openpop reads up to %d: use a newer one",
                    header.version, TRACE_VERSION);
    return true;
}

bool trace_reader_rewind(struct trace_reader *reader)
{
    if (*reader->error)
        return false;
    trace_window_clear(&reader->window);
    reader->offset = reader->sequence = reader->size = reader->at = 0;
    reader->complete = reader->exhausted = false;
    if (!read_header(reader))
        return false;

    struct trace_start *known = reader->start;
    reader->start = NULL;
    const union trace_record *first = read_record(reader);
    reader->start = known;
    if (!first)
        return !*reader->error && fail(reader, "was cut short before its first record");
    if (!known)
        reader->start = memcpy(base_alloc(1, first->head.size), first, first->head.size);
    else if (known->head.size != first->head.size || memcmp(known, first, first->head.size) != 0)
        return fail(reader, "cannot be read: another run has replaced it meanwhile");
    return true;
}

struct trace_reader *trace_reader_open(const char *path)
{
    struct trace_reader *reader = base_alloc(1, sizeof *reader);
    struct stat status;
    reader->path = base_copy_string(path);
    /* Without O_NONBLOCK, a pipe would keep us waiting for its writer. */
    reader->file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reader->file < 0 || fstat(reader->file, &status) != 0) {
        fail(reader, "cannot be read: %s", strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        fail(reader, "is not a regular file");
    } else {
        reader->file_size = (uint64_t)status.st_size;
        trace_reader_rewind(reader);
    }
    return reader;
}

void trace_reader_close(struct trace_reader *reader)
{
    if (reader->file >= 0)
        close(reader->file);
    trace_window_clear(&reader->window);
    free(reader->start);
    free(reader->path);
    free(reader);
}

const char *trace_reader_error(const struct trace_reader *reader)
{
    return *reader->error ? reader->error : NULL;
}

const struct trace_start *trace_reader_start(const struct trace_reader *reader)
{
    return reader->start;
}

const union trace_record *trace_reader_next(struct trace_reader *reader)
{
    while (!*reader->error && !reader->exhausted && !trace_window_is_full(&reader->window)) {
        const union trace_record *record = read_record(reader);
        reader->exhausted = !record;
        if (record && record->head.kind < TRACE_KINDS)
            trace_window_add(&reader->window, record);
    }
    return *reader->error ? NULL : trace_window_take(&reader->window);
}

bool trace_reader_is_complete(const struct trace_reader *reader)
{
    return reader->complete;
}

double trace_reader_progress(const struct trace_reader *reader)
{
    return reader->exhausted || reader->file_size == 0 ? 1
                                                       : (double)reader->offset / (double)reader->file_size;
}
