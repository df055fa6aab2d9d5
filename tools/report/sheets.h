/* The report's tables, in a form that the text, the JSON and the page all print. */
#ifndef OPENPOP_TOOLS_REPORT_SHEETS_H
#define OPENPOP_TOOLS_REPORT_SHEETS_H

#include "tools/report/profile.h"
#include "tools/report/words.h"

enum column_type {
    COLUMN_WORD,  /* a short term of the report's own */
    COLUMN_NAME,  /* from the program, and of any length */
    COLUMN_PROSE, /* sentences */
    COLUMN_PLACE,
    COLUMN_ADDRESS,
    COLUMN_INDEX, /* from here on they are numbers */
    COLUMN_COUNT,
    COLUMN_BYTES,
    COLUMN_TIME,
    COLUMN_SHARE,
};

/* Where a column or sheet appears besides the JSON, which has all. */
enum {
    IN_TEXT = 1,
    IN_PAGE = 2,
    IN_BOTH = IN_TEXT | IN_PAGE,
    ONLY_JOBS = 4
};

struct column {
    const char *key; /* NULL after the last */
    const char *title;
    enum column_type type;
    unsigned shown;
};

/* Its column's type says which field counts. NULL and NAN stand for nothing. */
union cell {
    const char *text;
    const struct place *place;
    uint64_t address;
    double number;
};

struct sheet {
    const char *key;
    const char *title;
    const struct column *columns;
    unsigned shown;
    size_t column_count;
    union cell *cells; /* row by row */
    size_t row_count;
    size_t left_out; /* rows */
};

enum {
    SHEET_LINES,
    SHEET_DATA,
    SHEET_REGIONS,
    SHEET_PARTS,
    SHEET_DOMAINS,
    SHEET_DECISIONS,
    SHEET_NODES,
    SHEET_PAGES,
    SHEETS
};

struct sheets {
    struct sheet items[SHEETS];
    bool of_job;
};

/* Each ranking gets its first `most` entries. */
void report_sheets_make(struct sheets *sheets, const struct profile *profile, size_t most);

/* `where` is IN_TEXT or IN_PAGE. */
static inline bool report_sheets_show(const struct sheets *sheets, unsigned shown, unsigned where)
{
    return (shown & where) && (sheets->of_job || !(shown & ONLY_JOBS));
}

/* A cell as the text and the page show it. The text may be in `buffer`. */
const char *report_sheets_spell(enum column_type type, union cell cell, struct words *buffer);

#endif
