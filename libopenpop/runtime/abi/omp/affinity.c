/* Affinity formats and OMP_DISPLAY_AFFINITY. A Fortran string has no end mark: its length follows the other
 * arguments, and blanks fill it. */
#include "common/base/alloc.h"
#include "common/base/message.h"
#include "runtime/abi/omp/display.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/settings/format.h"
#include "runtime/settings/settings.h"
#include "runtime/team/region.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sync_lock format_lock;
static char *chosen_format; /* NULL until the program sets one */

/* Text that a function here returns, or takes as `char *`, is allocated, and the receiver frees it. */

static char *current_format(void)
{
    const char *initial = settings_complete()->affinity_format;
    sync_lock_acquire(&format_lock);
    char *format = base_copy_string(chosen_format ? chosen_format : initial);
    sync_lock_release(&format_lock);
    return format;
}

static void choose_format(char *format)
{
    sync_lock_acquire(&format_lock);
    char *previous = chosen_format;
    chosen_format = format;
    sync_lock_release(&format_lock);
    free(previous);
}

static char *from_fortran(const char *text, size_t length)
{
    char *copy = base_alloc(length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

static char *from_c(const char *text)
{
    return base_copy_string(text ? text : "");
}

/* Both return the length of the whole text, however much of it fits. */
static size_t to_c(char *buffer, size_t size, char *text)
{
    size_t length = strlen(text);
    if (buffer && size > 0)
        (void)snprintf(buffer, size, "%s", text);
    free(text);
    return length;
}

static int to_fortran(char *buffer, size_t size, char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < size; i++)
        buffer[i] = (char)(i < length ? text[i] : ' ');
    free(text);
    return (int)length;
}

static FILE *open_text(char **text, size_t *length)
{
    FILE *out = open_memstream(text, length);
    if (!out)
        base_fatal("cannot expand an affinity format: %m");
    return out;
}

static void close_text(FILE *out)
{
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed)
        base_fatal("cannot expand an affinity format: %m");
}

static void print_text(FILE *out, const struct settings_field *field, const char *text)
{
    (void)fprintf(out, "%*s", field->right_aligned ? field->width : -field->width, text);
}

static void print_number(FILE *out, const struct settings_field *field, long number)
{
    (void)fprintf(out, field->zero_padded ? "%0*ld" : "%*ld",
                  field->right_aligned ? field->width : -field->width, number);
}

static void print_thread_id(FILE *out, const struct settings_field *field)
{
    (void)fprintf(out, field->zero_padded ? "%#0*" PRIxPTR : "%#*" PRIxPTR,
                  field->right_aligned ? field->width : -field->width, (uintptr_t)pthread_self());
}

static void print_host(FILE *out, const struct settings_field *field)
{
    char name[HOST_NAME_MAX + 1] = "";
    print_text(out, field, gethostname(name, sizeof name - 1) == 0 ? name : "node");
}

/* libomp writes 0,1 for the range 0-1. */
static void list_pairs(char *ranges)
{
    for (char *at = ranges; *at; at += *at != '\0') {
        long first = strtol(at, &at, 10);
        if (*at == '-' && strtol(at + 1, NULL, 10) == first + 1)
            *at = ',';
    }
}

static void print_cpus(FILE *out, const struct settings_field *field, int place)
{
    /* The mask will not do for a thread with a place, because an initial thread may not be bound yet. */
    struct settings_cpus cpus = place >= 0 ? topo_shown_place(place) : topo_thread_cpus();
    char *text;
    size_t length;
    FILE *ranges = open_text(&text, &length);
    settings_cpus_print_ranges(ranges, &cpus);
    close_text(ranges);
    if (settings_get()->like_libomp)
        list_pairs(text);
    print_text(out, field, text);
    free(text);
}

static long numeric_field(const struct team_thread *self, char type)
{
    switch (type) {
    case 't':
        return self->team->contention->league_number;
    case 'T':
        return self->team->contention->league_size;
    case 'L':
        return team_level(self);
    case 'n':
        return self->number;
    case 'N':
        return self->size;
    case 'a':
        return self->team->parent ? (long)self->team->parent->number : -1;
    default:
        return getpid();
    }
}

static void print_field(FILE *out, const struct settings_field *field, const struct team_thread *self)
{
    if (field->type == '%')
        (void)fputc('%', out);
    else if (field->type == 'H')
        print_host(out, field);
    else if (field->type == 'i' && settings_get()->like_libomp)
        print_number(out, field, gettid());
    else if (field->type == 'i')
        print_thread_id(out, field);
    else if (field->type == 'A')
        print_cpus(out, field, team_place(self));
    else
        print_number(out, field, numeric_field(self, field->type));
}

/* Returns the rest of the format. */
static const char *print_unknown_field(FILE *out, const char *at)
{
    (void)fputs("undefined", out);
    at += *at == '{' ? strcspn(at, "}") : strspn(at, "0123456789.");
    return at + (*at != '\0');
}

/* An empty format stands for the current one. */
static char *expand(const struct team_thread *self, char *format)
{
    if (!*format) {
        free(format);
        format = current_format();
    }
    char *text;
    size_t length;
    FILE *out = open_text(&text, &length);
    for (const char *at = format; *at;) {
        struct settings_field field;
        if (*at++ != '%')
            (void)fputc(at[-1], out);
        else if (settings_format_field(&at, &field, settings_get()->like_libomp))
            print_field(out, &field, self);
        else if (settings_get()->like_libomp)
            at = print_unknown_field(out, at);
        else
            base_fatal("bad affinity format '%.200s': expected %s", format,
                       settings_accepted_forms("OMP_AFFINITY_FORMAT"));
    }
    close_text(out);
    free(format);
    return text;
}

static void print_line(FILE *out, char *text)
{
    (void)fprintf(out, "%s\n", text);
    free(text);
}

static void display(char *text)
{
    print_line(settings_get()->like_libomp ? stdout : stderr, text);
}

ABI_ROUTINE(void, omp_set_affinity_format, const char *format)
{
    choose_format(from_c(format));
}

ABI_ROUTINE(void, omp_set_affinity_format_, const char *format, size_t length)
{
    choose_format(from_fortran(format, length));
}

ABI_ROUTINE(size_t, omp_get_affinity_format, char *buffer, size_t size)
{
    return to_c(buffer, size, current_format());
}

ABI_ROUTINE(int, omp_get_affinity_format_, char *buffer, size_t size)
{
    return to_fortran(buffer, size, current_format());
}

ABI_ROUTINE(void, omp_display_affinity, const char *format)
{
    display(expand(team_self(), from_c(format)));
}

ABI_ROUTINE(void, omp_display_affinity_, const char *format, size_t length)
{
    display(expand(team_self(), from_fortran(format, length)));
}

ABI_ROUTINE(size_t, omp_capture_affinity, char *buffer, size_t size, const char *format)
{
    return to_c(buffer, size, expand(team_self(), from_c(format)));
}

ABI_ROUTINE(int, omp_capture_affinity_, char *buffer, const char *format, size_t size, size_t length)
{
    return to_fortran(buffer, size, expand(team_self(), from_fortran(format, length)));
}

/* libomp looks at every region, and prints when the thread's level, team or place has changed. */
static bool has_changed(struct team_thread *self)
{
    static _Thread_local int shown[4];
    int now[4] = {(int)team_level(self), (int)self->size, (int)self->team->bind, team_place(self)};
    bool changed = memcmp(shown, now, sizeof now) != 0;
    memcpy(shown, now, sizeof now);
    self->newly_bound = true;
    return changed;
}

static void display_binding(struct team_thread *self)
{
    const struct settings *settings = settings_get();
    if (settings->like_libomp ? !has_changed(self) : self->size == 1)
        return;
    if (settings->display_affinity)
        display(expand(self, from_c(NULL)));
    if (settings->affinity.verbose)
        print_line(
            stderr,
            expand(self, from_c("openpop: KMP_AFFINITY: pid %P tid %i thread %n bound to OS proc set %A")));
}

void abi_affinity_startup(void)
{
    if (settings_get()->display_affinity || settings_get()->affinity.verbose)
        team_binding_hook = display_binding;
}
