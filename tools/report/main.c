/* The program behind `openpop report`. A trace becomes a profile, that becomes findings and sheets, and those
 * are printed. The program has one thread. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/command/command.h"
#include "tools/report/output.h"
#include "tools/report/request.h"
#include "tools/report/verdict.h"
#include "tools/trace/timeline.h"

#define MOST_FINDINGS 10
#define TEXT_ROWS 10
#define OTHER_ROWS 100

static struct trace_reader *reader;

static _Noreturn void refuse_trace(void)
{
    COMMAND_FAIL("%s", report_words_printable(trace_reader_error(reader)));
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

/* Arguments in the wrong order must not destroy a trace. */
static void check_output(const char *option, const char *path)
{
    if (path && is_trace(path))
        COMMAND_FAIL("%s would overwrite the trace '%s': name another file", option,
                     report_words_printable(path));
}

static void write_file(const char *path, base_file_printer *print, const void *subject)
{
    if (!base_file_write(path, print, subject)) {
        const char *reason = strerror(errno);
        COMMAND_FAIL("cannot write '%s': %s", report_words_printable(path), reason);
    }
}

static void print_page(FILE *out, const void *report)
{
    report_output_page(out, report);
}

static const char *name_region(uint64_t function)
{
    return report_places_of_region(function)->text;
}

static const char *name_code(uint64_t instruction)
{
    return report_places_of_code(instruction)->text;
}

static void print_timeline(FILE *out, const void *names)
{
    trace_timeline_write(reader, names, out);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct request request = report_request_parse(argv);
    /* The page and the timeline show the command line, which the trace keeps from other users. */
    umask(umask(0) | S_IRWXG | S_IRWXO);
    check_output("--html", request.page);
    check_output("--timeline", request.timeline);
    if (request.page && request.timeline && strcmp(request.page, request.timeline) == 0)
        COMMAND_FAIL("--html and --timeline both name '%s': use two files",
                     report_words_printable(request.page));

    static struct profile profile;
    static struct findings findings;
    static struct sheets sheets, page_sheets;
    reader = trace_reader_open(request.trace);
    if (!report_profile_read(&profile, reader))
        refuse_trace();
    report_verdict_draw(&findings, &profile, request.top ? request.top : MOST_FINDINGS);

    /* The files come first, since a pager that quits early ends the process. */
    if (request.page) {
        report_sheets_make(&page_sheets, &profile, request.top ? request.top : OTHER_ROWS);
        write_file(request.page, print_page, &(struct report){&profile, &findings, &page_sheets});
    }
    if (request.timeline)
        write_file(request.timeline, print_timeline, &(struct trace_timeline_names){name_region, name_code});
    if (trace_reader_error(reader))
        refuse_trace();
    report_sheets_make(&sheets, &profile, request.top ? request.top : request.json ? OTHER_ROWS : TEXT_ROWS);
    (request.json ? report_output_json : report_output_text)(stdout,
                                                             &(struct report){&profile, &findings, &sheets});
    trace_reader_close(reader);
    command_finish_output();
}
