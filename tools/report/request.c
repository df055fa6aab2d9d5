#include "tools/report/request.h"

#include "tools/command/command.h"
#include "tools/command/options.h"

#define MOST_ROWS 100000

static const struct command_usage usage = {
    .id = COMMAND_REPORT,
    .operands = COMMAND_OPERANDS_ANYWHERE,
    .opening =
        "Usage: openpop report [OPTION...] FILE\n\n"
        "Reads a trace from 'openpop run --trace FILE', and says why the program did or did not speed up "
        "and\n"
        "which lines to change. It ranks source lines, globals and allocation sites by the time that they\n"
        "lost to page faults, and shows each region's time, imbalance and placement.\n\n"
        "For source lines, build the program with -g. Run the report where the program's files still are.\n",
    .closing = "Examples:\n"
               "  openpop run -n 2 --placement spread --trace app.trace ./app\n"
               "      Record what it costs to use two nodes throughout.\n"
               "  openpop report app.trace\n"
               "      Print the verdict, the findings and the rankings.\n"
               "  openpop report --html app.html app.trace\n"
               "      Write the page too.\n"
               "  openpop report --json app.trace | jq -r '.findings[].title'\n"
               "      List the findings in a script.",
};

static size_t parse_top(const char *value)
{
    char *end;
    long rows = strtol(value, &end, 10);
    if (*end || rows < 1 || rows > MOST_ROWS)
        COMMAND_FAIL("--top cannot be '%s': use a number from 1 to %d", value, MOST_ROWS);
    return (size_t)rows;
}

struct request report_request_parse(char **argv)
{
    char **traces = command_parse(&usage, argv);
    if (!traces[0])
        COMMAND_FAIL("no trace given: make one with 'openpop run --trace FILE PROGRAM'");
    if (traces[1])
        COMMAND_FAIL("report reads one trace, but was given '%s' and '%s'", traces[0], traces[1]);
    const char *top = command_option("--top");
    return (struct request){.trace = traces[0],
                            .page = command_option("--html"),
                            .timeline = command_option("--timeline"),
                            .json = command_option("--json") != NULL,
                            .top = top ? parse_top(top) : 0};
}
