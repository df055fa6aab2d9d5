/* Text in JSON, which must be UTF-8 while a name may hold any bytes. Any thread. */
#ifndef OPENPOP_BASE_JSON_H
#define OPENPOP_BASE_JSON_H

#include <stdio.h>

/* Of the UTF-8 character at `text`; 0 if it is not one. */
unsigned base_json_character_length(const unsigned char *text);

/* A string in quotes, or null. Errors stay in the stream. */
void base_json_print_text(FILE *out, const char *text);

#endif
