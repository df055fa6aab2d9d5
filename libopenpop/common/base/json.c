#include "common/base/json.h"

#include <stdint.h>

#include "common/base/compiler.h"
#include "common/base/file.h"

unsigned base_json_character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    unsigned length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t value = text[0] & (0x7fU >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    bool surrogate = value >= 0xd800 && value < 0xe000;
    return value >= least[length] && value <= 0x10ffff && !surrogate ? length : 0;
}

void base_json_print_text(FILE *out, const char *text)
{
    if (!text) {
        base_file_print(out, "null");
        return;
    }
    base_file_print(out, "\"");
    while (*text) {
        unsigned length = base_json_character_length((const unsigned char *)text);
        if (length == 0)
            base_file_print(out, "\\ufffd");
        else if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            base_file_print(out, "\\u%04x", *text);
        else
            (void)fwrite(text, 1, length, out);
        text += BASE_MAX(length, 1);
    }
    base_file_print(out, "\"");
}
