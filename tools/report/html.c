#include "tools/report/html.h"

#include "common/base/file.h"
#include "tools/report/words.h"

static const char style[] =
#include "tools/report/page.css.inc"
    ;

void report_html_begin(FILE *out, const char *title, const char *command)
{
    base_file_print(out,
                    "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
                    "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>%s: ",
                    title);
    report_words_html(out, "", command, "</title>\n");
    base_file_print(out, "<style>\n%s</style>\n<main><header><h1>%s</h1>", style, title);
    report_words_html(out, "<code>", command, "</code></header>\n");
}

void report_html_segment(FILE *out, const char *colour, double share, const char *label)
{
    if (share > 0)
        base_file_print(out, "<i class=%s style=width:%.2f%% title=\"%s\"></i>", colour, 100 * share, label);
}

void report_html_key(FILE *out, const char *colour, const char *label)
{
    base_file_print(out, "<span><i class=%s></i>", colour);
    report_words_html(out, "", label, "</span>");
}
