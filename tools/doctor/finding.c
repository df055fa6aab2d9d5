#include "tools/doctor/finding.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tools/command/command.h"

#define WIDTH 100
#define MARGIN 23

static unsigned problems;

/* Starts at the margin. Control characters, which may come from a program's file, become '?'. */
static void print_wrapped(const char *text)
{
    size_t column = MARGIN;
    while (*(text += strspn(text, " \n"))) {
        size_t length = strcspn(text, " \n");
        if (column > MARGIN && column + length >= WIDTH) {
            printf("\n%*s", MARGIN, "");
            column = MARGIN;
        } else if (column > MARGIN) {
            putchar(' ');
            column++;
        }
        for (column += length; length > 0; length--, text++)
            putchar(iscntrl((unsigned char)*text) ? '?' : *text);
    }
    putchar('\n');
}

void doctor_finding(const char *verdict, const char *topic, const char *advice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = command_vformat(format, arguments);
    va_end(arguments);
    problems += strcmp(verdict, "PROBLEM") == 0;
    printf("%-8s %-14s", verdict, topic);
    print_wrapped(text);
    free(text);
    if (advice) {
        printf("%*s", MARGIN, "-> ");
        print_wrapped(advice);
    }
    (void)fflush(stdout);
}

unsigned doctor_problem_count(void)
{
    return problems;
}
