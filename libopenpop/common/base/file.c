#include "common/base/file.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/compiler.h"

char *base_file_absolute(const char *name)
{
    char folder[PATH_MAX] = "";
    if (name[0] != '/' && !getcwd(folder, sizeof folder))
        return NULL;
    char *path;
    return asprintf(&path, "%s%s%s", folder, folder[0] ? "/" : "", name) < 0 ? NULL : path;
}

/* These stand for an open file, such as the program's own output, even if that is a regular one. */
static bool names_a_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < BASE_COUNT(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool base_file_is_stream(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || names_a_descriptor(path));
}

static bool write_to(const char *path, const char *mode, base_file_printer *print, const void *subject)
{
    FILE *out = fopen(path, mode);
    if (!out)
        return false;
    /* The program's locale may write a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t programs = uselocale(plain);
    print(out, subject);
    uselocale(programs);
    if (plain)
        freelocale(plain);
    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

static bool replace(const char *path, base_file_printer *print, const void *subject)
{
    char resolved[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    char draft[PATH_MAX];
    errno = ENAMETOOLONG;
    if ((size_t)snprintf(draft, sizeof draft, "%s.%ld.tmp", target, (long)getpid()) >= sizeof draft)
        return false;
    unlink(draft);
    if (write_to(draft, "wxe", print, subject) && rename(draft, target) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

bool base_file_write(const char *path, base_file_printer *print, const void *subject)
{
    if (!base_file_is_stream(path))
        return replace(path, print, subject);
    /* What the program has printed comes first, and is not written over ours later. */
    (void)fflush(stdout);
    return write_to(path, "ae", print, subject);
}

void base_file_print(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(out, format, arguments);
    va_end(arguments);
}
