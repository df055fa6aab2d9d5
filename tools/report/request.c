#include "tools/report/request.h"

#include <getopt.h>
#include <stdio.h>

#include "tools/command/command.h"

#define MOST_ROWS 100000

static _Noreturn void show_help(void)
{
    puts(
        "Usage: openpop report [OPTION...] FILE\n\n"
        "Reads a trace from 'openpop run --trace FILE', and says why the program did or did not speed up "
        "and\n"
        "which lines to change. It ranks source lines, globals and allocation sites by the time that they\n"
        "lost to page faults, and shows each region's time, imbalance and placement.\n\n"
        "For source lines, build the program with -g. Run the report where the program's files still are.\n\n"
        "Options:\n"
        "  --json\n"
        "      Print JSON in place of text.\n"
        "  --html FILE\n"
        "      Also write one self-contained page, with charts and sortable tables.\n"
        "  --timeline FILE\n"
        "      Also write a timeline that Perfetto opens.\n"
        "  --top N\n"
        "      List N entries in each ranking. The default is 10 in text, and otherwise 100.\n\n"
        "Examples:\n"
        "  openpop run -n 2 --placement spread --trace app.trace ./app\n"
        "      Record what it costs to use two nodes throughout.\n"
        "  openpop report app.trace\n"
        "      Print the verdict, the findings and the rankings.\n"
        "  openpop report --html app.html app.trace\n"
        "      Write the page too.\n"
        "  openpop report --json app.trace | jq -r '.findings[].title'\n"
        "      List the findings in a script.");
    command_finish_output();
}

static size_t parse_top(const char *value)
{
    char *end;
    long rows = strtol(value, &end, 10);
    if (*end || rows < 1 || rows > MOST_ROWS)
        COMMAND_FAIL("--top cannot be '%s': use a number from 1 to %d", value, MOST_ROWS);
    return (size_t)rows;
}

static void set_trace(struct request *request, const char *path)
{
    if (request->trace)
        COMMAND_FAIL("report reads one trace, but was given '%s' and '%s'", request->trace, path);
    request->trace = path;
}

struct request request_parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},           {"html", required_argument, NULL, 'p'},
        {"timeline", required_argument, NULL, 'l'}, {"top", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},           {0}};
    struct request request = {0};
    /* The '-' takes options on either side of the file, and leaves argv in its order. */
    for (int word = optind, letter; (letter = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
         word = optind) {
        if (letter == 'h')
            show_help();
        else if (letter == 'j')
            request.json = true;
        else if (letter == 'p')
            request.page = optarg;
        else if (letter == 'l')
            request.timeline = optarg;
        else if (letter == 't')
            request.top = parse_top(optarg);
        else if (letter == 1)
            set_trace(&request, optarg);
        else if (letter == ':')
            COMMAND_FAIL("%s needs a value", argv[word]);
        else
            COMMAND_FAIL("unknown option '%s': use --json, --html, --timeline, --top or --help", argv[word]);
    }
    while (optind < argc)
        set_trace(&request, argv[optind++]);
    if (!request.trace)
        COMMAND_FAIL("no trace given: make one with 'openpop run --trace FILE PROGRAM'");
    return request;
}
