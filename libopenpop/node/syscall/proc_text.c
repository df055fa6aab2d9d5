#include "node/syscall/proc_text.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"
#include "node/process/affinity.h"
#include "node/space/space.h"
#include "node/syscall/cpu_files.h"
#include "node/syscall/pin.h"
#include "node/thread/helper.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    BLOCK = 32768, /* more than any line that we change */
    NAME_COLUMN = 73,
    /* Fields of `stat`, as proc(5) numbers them. */
    STATE_FIELD = 3,
    THREADS_FIELD = 20,
    ARGUMENTS_FIELD = 48,
    ENVIRONMENT_END_FIELD = 51
};

/* A line of `maps`. */
struct line {
    uint64_t start, end, offset;
    int protection;
    char sharing;
    const char *source; /* device, inode and name */
};

struct view {
    struct line line;
    const struct view *next;
    char source[];
};

struct rewriter {
    struct syscall_scratch *scratch;
    int original, copy;
    bool failed;
    size_t written, pending;
    struct thread_cpus cpus; /* of the thread that `status` is about; empty if it is not the program's */
    const struct view *views;
    struct line last; /* not written yet, for the next may continue it */
    char input[BLOCK + 1], output[BLOCK], source[BLOCK];
};

static void flush(struct rewriter *rewriter)
{
    struct rlimit limit = {0};
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    /* A write beyond the limit would raise SIGXFSZ. */
    if (rewriter->written + rewriter->pending > limit.rlim_cur ||
        ARCH_SYSCALL(SYS_pwrite64, rewriter->copy, rewriter->output, rewriter->pending, rewriter->written) !=
            (long)rewriter->pending)
        rewriter->failed = true;
    rewriter->written += rewriter->pending;
    rewriter->pending = 0;
}

static void put(struct rewriter *rewriter, const char *start, const char *end)
{
    if (rewriter->pending + (size_t)(end - start) > BLOCK)
        flush(rewriter);
    memcpy(rewriter->output + rewriter->pending, start, (size_t)(end - start));
    rewriter->pending += (size_t)(end - start);
}

static void put_line(struct rewriter *rewriter, const char *line, const char *end)
{
    put(rewriter, line, end);
    put(rewriter, "\n", &"\n"[1]);
}

/* Each line is terminated at `end`, in place of its newline. */
static void for_each_line(struct rewriter *rewriter,
                          void (*rewrite)(struct rewriter *, const char *line, const char *end))
{
    char *input = rewriter->input;
    long got;
    for (size_t size = 0;
         (got = ARCH_SYSCALL(SYS_read, rewriter->original, input + size, BLOCK - size)) > 0;) {
        char *line = input;
        size += (size_t)got;
        for (char *end = input; end < input + size; end++) {
            if (*end == '\n') {
                *end = '\0';
                rewrite(rewriter, line, end);
                line = end + 1;
            }
        }
        size -= (size_t)(line - input);
        memmove(input, line, size);
        if (size == BLOCK) {
            put(rewriter, input, input + size);
            size = 0;
        }
    }
    rewriter->failed |= got < 0;
}

/* ---- Threads and their CPUs ---- */

static void put_without_helpers(struct rewriter *rewriter, const char *line, const char *count,
                                const char *end)
{
    char number[24];
    put(rewriter, line, count);
    uint64_t threads = freestanding_text_number(&count, 10) - thread_helper_count();
    put(rewriter, number, freestanding_text_put_number(number, threads, 10, 1));
    put_line(rewriter, count, end);
}

static void note_cpus(struct rewriter *rewriter, const char *id)
{
    const struct thread *subject =
        thread_with_id(rewriter->scratch->thread, (int32_t)freestanding_text_number(&id, 10));
    if (subject)
        rewriter->cpus = process_affinity_of(subject);
}

/* In hexadecimal, with a comma after each 32 bits, and at least as wide as the kernel's. */
static void put_cpu_mask(struct rewriter *rewriter, const char *line, const char *mask, const char *end)
{
    size_t digits = (size_t)(end - mask) - (size_t)(end - mask) / 9;
    THREAD_EACH_CPU(cpu, &rewriter->cpus)
    digits = BASE_MAX(digits, (size_t)cpu / 4 + 1);
    put(rewriter, line, mask);
    while (digits--) {
        uint64_t word = digits / 16 < THREAD_CPU_WORDS ? rewriter->cpus.words[digits / 16] : 0;
        char text[] = {"0123456789abcdef"[word >> digits % 16 * 4 & 15], digits ? ',' : '\n'};
        put(rewriter, text, text + (digits % 8 ? 1 : 2));
    }
}

static void rewrite_status_line(struct rewriter *rewriter, const char *line, const char *end)
{
    const char *value = freestanding_text_after(line, "Pid:\t");
    if (value)
        note_cpus(rewriter, value);
    bool has_cpus = !thread_cpus_empty(&rewriter->cpus);
    if ((value = freestanding_text_after(line, "Threads:\t"))) {
        put_without_helpers(rewriter, line, value, end);
    } else if (has_cpus && (value = freestanding_text_after(line, "Cpus_allowed:\t"))) {
        put_cpu_mask(rewriter, line, value, end);
    } else if (has_cpus && (value = freestanding_text_after(line, "Cpus_allowed_list:\t"))) {
        put(rewriter, line, value);
        put(rewriter, rewriter->source,
            rewriter->source + syscall_cpu_files_print(rewriter->source, &rewriter->cpus));
    } else {
        put_line(rewriter, line, end);
    }
}

/* The command's name comes before the others, in brackets, and may hold anything. */
static const char *stat_field(const char *line, const char *end, unsigned field)
{
    while (end > line && *end != ')')
        end--;
    return freestanding_text_skip(end, 1 + field - STATE_FIELD);
}

static void rewrite_stat_line(struct rewriter *rewriter, const char *line, const char *end)
{
    const char *count = stat_field(line, end, THREADS_FIELD);
    if (*count)
        put_without_helpers(rewriter, line, count, end);
    else
        put_line(rewriter, line, end);
}

static void rewrite_status(struct rewriter *rewriter)
{
    for_each_line(rewriter, rewrite_status_line);
}

static void rewrite_stat(struct rewriter *rewriter)
{
    for_each_line(rewriter, rewrite_stat_line);
}

/* ---- Mappings ---- */

/* start-end rwxp offset device inode name */
static struct line parse_line(const char *text)
{
    struct line line = {.start = freestanding_text_number(&text, 16)};
    text++;
    line.end = freestanding_text_number(&text, 16);
    line.protection = (text[1] == 'r' ? PROT_READ : 0) | (text[2] == 'w' ? PROT_WRITE : 0) |
                      (text[3] == 'x' ? PROT_EXEC : 0);
    line.sharing = text[4];
    text = freestanding_text_skip(text + 1, 1);
    line.offset = freestanding_text_number(&text, 16);
    line.source = text + 1;
    return line;
}

static const char *name_in(const char *source)
{
    return freestanding_text_skip(source, 2);
}

static bool is_of_file(const char *source)
{
    return *name_in(source) && *name_in(source) != '[';
}

static void put_pending(struct rewriter *rewriter)
{
    const struct line *line = &rewriter->last;
    if (line->start == line->end)
        return;
    char text[2 * NAME_COLUMN], *end = freestanding_text_put_number(text, line->start, 16, 8);
    end = freestanding_text_put_number(freestanding_text_put(end, "-"), line->end, 16, 8);
    end = freestanding_text_put(end,
                                (char[]){' ', line->protection & PROT_READ ? 'r' : '-',
                                         line->protection & PROT_WRITE ? 'w' : '-',
                                         line->protection & PROT_EXEC ? 'x' : '-', line->sharing, ' ', '\0'});
    end = freestanding_text_put(freestanding_text_put_number(end, line->offset, 16, 8), " ");
    const char *name = name_in(line->source);
    for (const char *each = line->source; each < name && !(each[0] == ' ' && each[-1] == ' '); each++)
        *end++ = *each;
    while (*name && end < text + NAME_COLUMN)
        *end++ = ' ';
    put(rewriter, text, end);
    put_line(rewriter, name, name + freestanding_text_length(name));
}

static bool continues(const struct line *line, const struct line *next)
{
    if (line->end != next->start || line->protection != next->protection || line->sharing != next->sharing)
        return false;
    const char *name = name_in(line->source), *next_name = name_in(next->source);
    if (is_of_file(line->source))
        return freestanding_text_equal(name, next_name) &&
               line->offset + (line->end - line->start) == next->offset;
    /* The kernel names only one piece of the stack. */
    return freestanding_text_equal(name, next_name) ||
           (!*name && freestanding_text_equal(next_name, "[stack]")) ||
           (!*next_name && freestanding_text_equal(name, "[stack]"));
}

/* Adds the part of a line from `start` to `end`. */
static void add_line(struct rewriter *rewriter, struct line line, uint64_t start, uint64_t end)
{
    if (start == end)
        return;
    line.offset += is_of_file(line.source) ? start - line.start : 0;
    line.start = start;
    line.end = end;
    if (continues(&rewriter->last, &line)) {
        rewriter->last.end = end;
        if (!*name_in(line.source))
            return;
    } else {
        put_pending(rewriter);
        rewriter->last = line;
    }
    freestanding_text_put(rewriter->source, line.source);
    rewriter->last.source = rewriter->source;
}

static bool is_ours(const struct line *line)
{
    return line->start >= FREESTANDING_MEMORY && line->end <= FREESTANDING_END;
}

/* A file's mapping moves to a view while it is tracked, and anonymous memory takes its place. */
static void note_view(struct rewriter *rewriter, const char *text, const char *end)
{
    struct line line = parse_line(text);
    if (!is_ours(&line) || !is_of_file(line.source))
        return;
    struct view *view =
        syscall_scratch_take(rewriter->scratch, sizeof *view + (size_t)(end - line.source) + 1);
    if (!view) {
        rewriter->failed = true;
        return;
    }
    *view = (struct view){line, rewriter->views};
    view->line.source = view->source;
    freestanding_text_put(view->source, line.source);
    rewriter->views = view;
}

static void add_tracked(struct rewriter *rewriter, struct line line, struct coherence_mapping part)
{
    uint64_t place = part.start + part.view_offset;
    for (const struct view *view = rewriter->views; view; view = view->next) {
        if (part.view_offset && view->line.start <= place && place < view->line.end) {
            line.start = view->line.start - part.view_offset;
            line.offset = view->line.offset;
            line.source = view->line.source;
        }
    }
    line.protection = part.protection;
    add_line(rewriter, line, part.start, part.end);
}

/* In tracked memory the kernel's protections and borders reflect the page protocol, so ours replace them. */
static void rewrite_maps_line(struct rewriter *rewriter, const char *text, const char *end)
{
    (void)end;
    struct line line = parse_line(text);
    if (is_ours(&line))
        return;
    uint64_t done = line.start;
    struct coherence_mapping part;
    for (uint64_t from = done; space_next(&from, line.end, &part);) {
        if (part.kind == COHERENCE_TRACKED) {
            add_line(rewriter, line, done, part.start);
            add_tracked(rewriter, line, part);
            done = part.end;
        }
    }
    add_line(rewriter, line, done, line.end);
}

static void rewrite_maps(struct rewriter *rewriter)
{
    space_begin(&rewriter->scratch->thread->coherence);
    for_each_line(rewriter, note_view);
    ARCH_SYSCALL(SYS_lseek, rewriter->original, 0, SEEK_SET);
    for_each_line(rewriter, rewrite_maps_line);
    put_pending(rewriter);
    space_end();
}

/* ---- Arguments and environment, which the kernel reads from the main stack ---- */

static void copy_strings(struct rewriter *rewriter)
{
    char *input = rewriter->input;
    long stat = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
    long size = ARCH_SYSCALL(SYS_pread64, stat, input, BLOCK, 0);
    size = BASE_MAX(size, 0);
    ARCH_SYSCALL(SYS_close, stat);
    input[size] = '\0';
    const char *first = stat_field(input, input + size, ARGUMENTS_FIELD);
    const char *last = stat_field(input, input + size, ENVIRONMENT_END_FIELD);
    uint64_t start = freestanding_text_number(&first, 10);
    struct coherence_run run = syscall_pin_run(start, freestanding_text_number(&last, 10) - start);
    struct space_pinned_range pin = {.runs = &run, .count = 1};
    space_pin(&rewriter->scratch->thread->coherence, &pin);
    while ((size = ARCH_SYSCALL(SYS_read, rewriter->original, input, BLOCK)) > 0)
        put(rewriter, input, input + size);
    space_unpin(&pin);
    rewriter->failed |= size < 0;
}

static const struct file {
    char name[8];
    void (*rewrite)(struct rewriter *rewriter);
} files[] = {{"maps", rewrite_maps},
             {"stat", rewrite_stat},
             {"status", rewrite_status},
             {"cmdline", copy_strings},
             {"environ", copy_strings}};

static const struct file *file_named(const char *name)
{
    for (size_t i = 0; i < BASE_COUNT(files); i++)
        if (freestanding_text_equal(name, files[i].name))
            return &files[i];
    return NULL;
}

bool syscall_proc_text_differs(const char *name)
{
    return file_named(name);
}

bool syscall_proc_text_write(struct syscall_scratch *scratch, const char *name, int original, int copy)
{
    struct syscall_scratch mark = *scratch;
    const struct file *file = file_named(name);
    struct rewriter *rewriter = file ? syscall_scratch_take(scratch, sizeof *rewriter) : NULL;
    if (!rewriter)
        return false;
    memset(rewriter, 0, offsetof(struct rewriter, input));
    rewriter->scratch = scratch;
    rewriter->original = original;
    rewriter->copy = copy;
    file->rewrite(rewriter);
    flush(rewriter);
    bool written = !rewriter->failed && ARCH_SYSCALL(SYS_ftruncate, copy, rewriter->written) == 0;
    syscall_scratch_rewind(scratch, mark);
    return written;
}
