/* Messages to the user: one line on stderr, after "openpop: ", in one write. Any thread; no allocation. */
#ifndef OPENPOP_BASE_MESSAGE_H
#define OPENPOP_BASE_MESSAGE_H

void base_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the process with status 1. */
_Noreturn void base_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void base_assertion_failed(const char *condition, const char *file, int line);

#ifdef OPENPOP_ASSERTIONS
#define BASE_ASSERT(condition) ((condition) ? (void)0 : base_assertion_failed(#condition, __FILE__, __LINE__))
#else
#define BASE_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
