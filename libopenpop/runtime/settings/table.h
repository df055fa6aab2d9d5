/* The table of settings, which drives parsing and display. A test checks docs/settings.md against it.
 * Constant; any thread. */
#ifndef OPENPOP_SETTINGS_TABLE_H
#define OPENPOP_SETTINGS_TABLE_H

#include "runtime/settings/scan.h"
#include "runtime/settings/values.h"

struct settings_entry;

/* The first parameter of parsers and printers, which many do not need. */
#define SETTINGS_ENTRY const struct settings_entry *entry __attribute__((unused))

struct settings_type {
    size_t size;
    /* Reads a value into a zeroed field. The caller rejects text that is left over. */
    bool (*parse)(const struct settings_entry *entry, const char **at, void *field);
    void (*print)(const struct settings_entry *entry, FILE *out, const void *field);
    /* Frees what `parse` allocated, whether it succeeded or not. May be NULL. */
    void (*release)(void *field);
};

enum settings_flag {
    SETTINGS_PER_DEVICE = 1,   /* NAME_ALL stands in for NAME; NAME_DEV and NAME_DEV_n are for devices */
    SETTINGS_SAME_FOR_ALL = 2, /* displayed under [all] instead of [host] */
    SETTINGS_VERBOSE = 4,      /* displayed only on request */
    SETTINGS_HIDDEN = 8,       /* never displayed */
    SETTINGS_VERBATIM = 16,    /* blanks and quotes belong to the value */
    SETTINGS_TRUSTED = 32,     /* ignored in a set-user-ID program */
    SETTINGS_LIBOMP = 64,      /* read only if libomp would have run the program */
    SETTINGS_ANY_LIBOMP = 128, /* read if any module was linked against libomp */
};

struct settings_entry {
    const char *name;
    const struct settings_type *type;
    size_t offset;              /* in struct settings */
    const char *forms;          /* what it accepts, for warnings */
    const char *initial;        /* the default, as text to parse */
    const char *otherwise;      /* the default in words, if `initial` is NULL */
    const char *libomp_initial; /* the default under libomp, if it differs */
    unsigned flags;
    int64_t min, max;                  /* of a number */
    const struct settings_word *words; /* of a choice */
};

/* In the order of display. The last entry has a null name. */
extern const struct settings_entry settings_table[];

/* Each with the C type of its field. */
extern const struct settings_type settings_type_boolean;      /* bool */
extern const struct settings_type settings_type_choice;       /* an enum */
extern const struct settings_type settings_type_integer;      /* int */
extern const struct settings_type settings_type_limit;        /* int; higher numbers count as `max` */
extern const struct settings_type settings_type_real;         /* double */
extern const struct settings_type settings_type_percent;      /* double */
extern const struct settings_type settings_type_text;         /* char * */
extern const struct settings_type settings_type_format;       /* char * */
extern const struct settings_type settings_type_events;       /* char * */
extern const struct settings_type settings_type_stack_size;   /* size_t */
extern const struct settings_type settings_type_bytes;        /* size_t; a bare number counts bytes */
extern const struct settings_type settings_type_blocktime;    /* int */
extern const struct settings_type settings_type_affinity;     /* struct settings_affinity */
extern const struct settings_type settings_type_subset;       /* struct settings_subset */
extern const struct settings_type settings_type_spin_count;   /* int64_t */
extern const struct settings_type settings_type_team_sizes;   /* struct settings_levels */
extern const struct settings_type settings_type_bindings;     /* struct settings_levels */
extern const struct settings_type settings_type_schedule;     /* struct settings_schedule; kinds to `max` */
extern const struct settings_type settings_type_speeds;       /* struct settings_speeds */
extern const struct settings_type settings_type_division;     /* struct settings_division */
extern const struct settings_type settings_type_cpu_affinity; /* struct settings_division */
extern const struct settings_type settings_type_allocator;    /* struct settings_allocator */

/* Whether a program with these settings reads the variable. */
static inline bool settings_applies(const struct settings_entry *entry, const struct settings *settings)
{
    return settings->like_libomp || !(entry->flags & (SETTINGS_LIBOMP | SETTINGS_ANY_LIBOMP));
}

/* Reads first[-last[:stride]], and appends each CPU as a set of its own. */
bool settings_scan_cpu_range(const char **at, struct settings_cpu_list *list);

/* Prints the first of `words` that has `value`, in upper case. */
void settings_print_word(FILE *out, const struct settings_word *words, int value);

#endif
