/* Writes JSON. The output is valid UTF-8 whatever bytes a text holds, and it is safe to show on a terminal.
 * Write errors stay in the stream. One thread at a time for each writer. */
#ifndef OPENPOP_BASE_JSON_H
#define OPENPOP_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set `out` and zero the rest. */
struct base_json {
    FILE *out;
    bool shows_bytes; /* a byte that is not UTF-8 becomes the text \xNN instead of U+FFFD */
    unsigned depth;
    bool needs_comma;
};

/* Each of these adds one value. `key` is its name in an object, and otherwise NULL. */

/* `bracket` is '{' or '[', and then the matching one. */
void base_json_open(struct base_json *json, const char *key, char bracket);
void base_json_close(struct base_json *json, char bracket);
/* NULL becomes null. */
void base_json_text(struct base_json *json, const char *key, const char *text);
void base_json_count(struct base_json *json, const char *key, uint64_t count);
/* NAN and the infinities become null. */
void base_json_number(struct base_json *json, const char *key, double number, int decimals);
void base_json_flag(struct base_json *json, const char *key, bool flag);
/* As a string in hexadecimal, because many readers cannot hold a number of 64 bits. */
void base_json_address(struct base_json *json, const char *key, uint64_t address);
/* The format must give a valid value. */
void base_json_format(struct base_json *json, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Returns the length of the UTF-8 character at `text`, or 0 if it is not one. `is_control` tells whether it
 * is a control character, breaks a line, or changes the direction of the text around it. */
unsigned base_json_decode(const char *text, uint32_t *character, bool *is_control);

#endif
