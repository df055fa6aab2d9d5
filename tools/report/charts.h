/* The page's pictures. They are plain HTML elements, so that they follow the page's width and colours. */
#ifndef OPENPOP_REPORT_CHARTS_H
#define OPENPOP_REPORT_CHARTS_H

#include <stdio.h>

#include "tools/report/findings.h"

void report_charts_breakdown(FILE *out, const struct breakdown *shares);
void report_charts_history(FILE *out, const struct profile *profile);
void report_charts_page_map(FILE *out, const struct profile *profile);
void report_charts_domains(FILE *out, const struct profile *profile);

#endif
