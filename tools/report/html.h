/* What the pages of `openpop report` and `openpop predict` share. A `colour` is a class in page.css. */
#ifndef OPENPOP_REPORT_HTML_H
#define OPENPOP_REPORT_HTML_H

#include <stdio.h>

/* Writes up to the page's header, and leaves <main> open. */
void report_html_begin(FILE *out, const char *title, const char *command);

/* A part of a bar, and its entry in the legend. */
void report_html_segment(FILE *out, const char *colour, double share, const char *label);
void report_html_key(FILE *out, const char *colour, const char *label);

#endif
