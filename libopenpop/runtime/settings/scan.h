/* Reads the tokens of a setting, in any case and locale. Each function skips blanks first, and moves `*at`
 * past its token only if it returns true. Pure; any thread. */
#ifndef OPENPOP_SETTINGS_SCAN_H
#define OPENPOP_SETTINGS_SCAN_H

#include <stdbool.h>
#include <stdint.h>

/* Lists of these end with a null text. The first text of a value is the one displayed. */
struct settings_word {
    const char *text;
    int value;
};

/* A copy without the blanks and quotes around it. Release with free(). */
char *settings_scan_trim(const char *text);

bool settings_scan_end(const char **at);
bool settings_scan_mark(const char **at, char mark);
/* A whole word, not the start of a longer one. `word` is in lower case. */
bool settings_scan_word(const char **at, const char *word);
bool settings_scan_choice(const char **at, const struct settings_word *words, int *value);
bool settings_scan_boolean(const char **at, bool *value);
/* Decimal, with an optional sign. Numbers beyond 64 bits count as the nearest that fits. */
bool settings_scan_integer(const char **at, int64_t min, int64_t max, int64_t *value);
/* Finite and not negative, such as 3, 1.5 or 1e3. */
bool settings_scan_real(const char **at, double *value);

#endif
