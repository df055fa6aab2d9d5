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

void output_text(FILE *out, const struct report *report);
void output_json(FILE *out, const struct report *report);
void output_page(FILE *out, const struct report *report);

/* The page's pictures. */
void output_breakdown(FILE *out, const struct report *report);
void output_history(FILE *out, const struct profile *profile);
void output_page_map(FILE *out, const struct profile *profile);
void output_domains(FILE *out, const struct profile *profile);

/* `before` and `after` are markup, and `text` is not. */
void output_html(FILE *out, const char *before, const char *text, const char *after);

#define PRINT(...) base_file_print(out, __VA_ARGS__)

#endif
