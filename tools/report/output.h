/* The three forms of the report. Errors stay in the stream. */
#ifndef OPENPOP_TOOLS_REPORT_OUTPUT_H
#define OPENPOP_TOOLS_REPORT_OUTPUT_H

#include "common/base/file.h"
#include "tools/report/findings.h"
#include "tools/report/sheets.h"

struct report {
    const struct profile *profile;
    const struct findings *findings;
    const struct sheets *sheets;
};

void report_output_text(FILE *out, const struct report *report);
void report_output_json(FILE *out, const struct report *report);
void report_output_page(FILE *out, const struct report *report);

#define PRINT(...) base_file_print(out, __VA_ARGS__)

#endif
