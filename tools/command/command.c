#include "tools/command/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void (*command_messenger)(bool second_hand, const char *text);

void command_fail(bool second_hand, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (command_messenger)
        command_messenger(second_hand, text);
    else
        base_warn("%s", text);
    exit(COMMAND_FAILED);
}

char *command_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        COMMAND_FAIL("out of memory");
    return text;
}

void command_fill_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

bool command_asks_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

void command_show_help(const char *text)
{
    puts(text);
    command_finish_output();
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
