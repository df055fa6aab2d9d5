#include "common/base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "common/base/compiler.h"
#include "common/base/file.h"

unsigned base_json_decode(const char *text, uint32_t *character, bool *is_control)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if ((bytes[0] >= 0x80 && bytes[0] < 0xc0) || bytes[0] >= 0xf8)
        return 0;
    unsigned length = 1 + (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0xffU >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *character = value;
    *is_control = value < 0x20 || (value >= 0x7f && value < 0xa0) || (value >= 0x2028 && value <= 0x202e) ||
                  (value >= 0x2066 && value <= 0x2069);
    bool surrogate = value >= 0xd800 && value < 0xe000;
    return value >= least[length] && value <= 0x10ffff && !surrogate ? length : 0;
}

/* The members of the outermost object, and the objects and texts in arrays, each begin a line. */
static void begin_value(struct base_json *json, const char *key, bool is_long)
{
    if (json->depth == 1 || (json->depth > 1 && !key && is_long))
        base_file_print(json->out, "%s\n%*s", json->needs_comma ? "," : "", 2 * (int)json->depth, "");
    else if (json->needs_comma)
        (void)fputs(", ", json->out);
    if (key)
        base_file_print(json->out, "\"%s\": ", key);
    json->needs_comma = true;
}

void base_json_open(struct base_json *json, const char *key, char bracket)
{
    begin_value(json, key, true);
    (void)fputc(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

void base_json_close(struct base_json *json, char bracket)
{
    if (--json->depth == 0)
        base_file_print(json->out, "\n%c\n", bracket);
    else
        (void)fputc(bracket, json->out);
    json->needs_comma = true;
}

void base_json_format(struct base_json *json, const char *key, const char *format, ...)
{
    begin_value(json, key, false);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(json->out, format, arguments);
    va_end(arguments);
}

void base_json_text(struct base_json *json, const char *key, const char *text)
{
    if (!text) {
        base_json_format(json, key, "null");
        return;
    }
    begin_value(json, key, true);
    (void)fputc('"', json->out);
    while (*text) {
        uint32_t character;
        bool is_control;
        unsigned length = base_json_decode(text, &character, &is_control);
        if (length == 0 && json->shows_bytes)
            base_file_print(json->out, "\\\\x%02x", (unsigned char)*text);
        else if (length == 0)
            (void)fputs("\\ufffd", json->out);
        else if (is_control || character == '<') /* so that the JSON may stand in a <script> */
            base_file_print(json->out, "\\u%04" PRIx32, character);
        else if (character == '"' || character == '\\')
            base_file_print(json->out, "\\%c", *text);
        else
            (void)fwrite(text, 1, length, json->out);
        text += BASE_MAX(length, 1);
    }
    (void)fputc('"', json->out);
}

void base_json_count(struct base_json *json, const char *key, uint64_t count)
{
    base_json_format(json, key, "%" PRIu64, count);
}

void base_json_number(struct base_json *json, const char *key, double number, int decimals)
{
    if (isfinite(number))
        base_json_format(json, key, "%.*f", decimals, number);
    else
        base_json_format(json, key, "null");
}

void base_json_flag(struct base_json *json, const char *key, bool flag)
{
    base_json_format(json, key, "%s", flag ? "true" : "false");
}

void base_json_address(struct base_json *json, const char *key, uint64_t address)
{
    base_json_format(json, key, "\"0x%" PRIx64 "\"", address);
}
