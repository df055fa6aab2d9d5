/* The arguments of `openpop report`. The command reads them too, so that it has help even without libdw. */
#ifndef OPENPOP_TOOLS_REPORT_REQUEST_H
#define OPENPOP_TOOLS_REPORT_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

struct request {
    const char *trace;
    const char *page;     /* or NULL */
    const char *timeline; /* or NULL */
    bool json;
    size_t top; /* 0 if not given */
};

/* Ends the process after help or a mistake. */
struct request report_request_parse(char **argv);

#endif
