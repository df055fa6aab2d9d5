/* The program behind `openpop report`. A trace becomes a profile, that becomes findings and sheets, and those
 * are printed. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/command/command.h"
#include "tools/report/output.h"
#include "tools/report/request.h"
#include "tools/trace/timeline.h"

#define TEXT_ROWS 10
#define OTHER_ROWS 100

static struct trace_reader *reader;

/* For the message that ends the process. */
static const char *shown(const char *text)
{
    static char *volatile printable;
    return printable = words_printable(text);
}

static _Noreturn void refuse_trace(void)
{
    COMMAND_FAIL("%s", shown(trace_reader_error(reader)));
}

static bool is_trace(const char *path)
{
    struct stat status;
    char magic[sizeof TRACE_MAGIC] = "";
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool found = fread(magic, strlen(TRACE_MAGIC), 1, file) == 1 && strcmp(magic, TRACE_MAGIC) == 0;
    (void)fclose(file);
    return found;
}

/* Arguments in the wrong order must not cost a trace. */
static void check_output(const char *option, const char *path)
{
    if (path && is_trace(path))
        COMMAND_FAIL("%s would overwrite the trace '%s': name another file", option, shown(path));
}

static void write_file(const char *path, base_file_printer *print, const void *subject)
{
    if (!base_file_write(path, print, subject)) {
        const char *reason = strerror(errno);
        COMMAND_FAIL("cannot write '%s': %s", shown(path), reason);
    }
}

static void print_page(FILE *out, const void *report)
{
    output_page(out, report);
}

static const char *name_region(uint64_t function)
{
    return places_of_region(function)->text;
}

static const char *name_code(uint64_t instruction)
{
    return places_of_code(instruction)->text;
}

static void print_timeline(FILE *out, const void *names)
{
    trace_timeline_write(reader, names, out);
}

int main(int argc, char **argv)
{
    struct request request = request_parse(argc, argv);
    /* The page and the timeline show the command line, which the trace keeps from other users. */
    umask(umask(0) | S_IRWXG | S_IRWXO);
    check_output("--html", request.page);
    check_output("--timeline", request.timeline);
    if (request.page && request.timeline && strcmp(request.page, request.timeline) == 0)
        COMMAND_FAIL("--html and --timeline both name '%s': use two files", shown(request.page));

    static struct profile profile;
    static struct findings findings;
    static struct sheets sheets;
    const struct report report = {&profile, &findings, &sheets};
    reader = trace_reader_open(request.trace);
    if (!profile_read(&profile, reader))
        refuse_trace();
    findings_draw(&findings, &profile);

    /* The files come first, since a pager that quits early ends the process. */
    if (request.page) {
        sheets_make(&sheets, &profile, request.top ? request.top : OTHER_ROWS);
        write_file(request.page, print_page, &report);
        sheets_free(&sheets);
    }
    if (request.timeline)
        write_file(request.timeline, print_timeline, &(struct trace_timeline_names){name_region, name_code});
    if (trace_reader_error(reader))
        refuse_trace();
    sheets_make(&sheets, &profile, request.top ? request.top : request.json ? OTHER_ROWS : TEXT_ROWS);
    (request.json ? output_json : output_text)(stdout, &report);
    command_finish_output();
}
