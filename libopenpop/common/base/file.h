/* Writing the files that the user names: statistics, calibrations and remembered decisions. Any thread. */
#ifndef OPENPOP_BASE_FILE_H
#define OPENPOP_BASE_FILE_H

#include <stdbool.h>
#include <stdio.h>

/* An absolute name, which stays valid when the program changes its directory. Release it with free(). NULL,
 * with errno set, if the current directory has no name. */
char *base_file_absolute(const char *name);

/* Whether `path` exists and can only be added to: a device, a pipe, or a name for an open file. */
bool base_file_is_stream(const char *path);

typedef void base_file_printer(FILE *out, const void *subject);

/* Calls `print` in the C locale. Readers see the old file or the whole new one; a symbolic link stays, and
 * its target is replaced; a stream is added to. False, with errno set, on failure. */
bool base_file_write(const char *path, base_file_printer *print, const void *subject);

/* fprintf for a printer. Errors stay in the stream. */
void base_file_print(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
