#include "tools/command/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void (*command_failure_handler)(bool secondary, const char *text);

void command_fail(bool secondary, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (command_failure_handler)
        command_failure_handler(secondary, text);
    else
        base_warn("%s", text);
    exit(COMMAND_FAILED);
}

char *command_vformat(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        COMMAND_FAIL("out of memory");
    return text;
}

char *command_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = command_vformat(format, arguments);
    va_end(arguments);
    return text;
}

size_t command_list_length(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

void command_set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        COMMAND_FAIL("cannot set %s: %s", name, strerror(errno));
}

const char *command_host_name(void)
{
    static char name[COMMAND_HOST_SIZE];
    (void)gethostname(name, sizeof name - 1);
    return name;
}

char *command_own_path(void)
{
    static char path[PATH_MAX];
    if (!*path && !realpath("/proc/self/exe", path))
        COMMAND_FAIL("cannot tell where the openpop command is: %s", strerror(errno));
    return path;
}

bool command_is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void command_fill_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

void command_flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        COMMAND_FAIL("cannot write to standard output: %s", strerror(errno));
}

void command_finish_output(void)
{
    command_flush_output();
    exit(EXIT_SUCCESS);
}
