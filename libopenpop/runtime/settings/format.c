#include "runtime/settings/format.h"

#include "common/base/compiler.h"

#include <string.h>

static const struct {
    char type;
    const char *name;
} fields[] = {
    {'t', "{team_num}"},         {'T', "{num_teams}"},       {'L', "{nesting_level}"}, {'n', "{thread_num}"},
    {'N', "{num_threads}"},      {'a', "{ancestor_tnum}"},   {'H', "{host}"},          {'P', "{process_id}"},
    {'i', "{native_thread_id}"}, {'A', "{thread_affinity}"},
};

static bool take(const char **at, const char *text)
{
    bool found = strncmp(*at, text, strlen(text)) == 0;
    if (found)
        *at += strlen(text);
    return found;
}

bool settings_format_field(const char **at, struct settings_field *field, bool lenient)
{
    *field = (struct settings_field){.type = '%'};
    if (take(at, "%"))
        return true;
    field->zero_padded = take(at, "0.");
    field->right_aligned = field->zero_padded || take(at, ".");
    if (**at == '0' && !lenient)
        return false;
    for (; **at >= '0' && **at <= '9' && field->width <= SETTINGS_MAX_FIELD_WIDTH; ++*at)
        field->width = 10 * field->width + (**at - '0');
    if (field->width > SETTINGS_MAX_FIELD_WIDTH || (field->right_aligned && field->width == 0))
        return false;
    for (unsigned i = 0; i < BASE_COUNT(fields); i++) {
        field->type = fields[i].type;
        if (take(at, (char[]){field->type, '\0'}) || take(at, fields[i].name))
            return true;
    }
    return false;
}
