/* Calling a function whose number of arguments is known only at run time. Any thread. */
#ifndef OPENPOP_ARCH_CALL_H
#define OPENPOP_ARCH_CALL_H

#include <stddef.h>

/* At least the number of arguments that go in registers. */
#define ARCH_CALL_MIN_WORDS 8

/* Calls function(first, second, words[0], ..., words[count - 1]). `words` has room for ARCH_CALL_MIN_WORDS
 * even if `count` is less. */
void arch_call_with_arguments(void (*function)(void *), void *first, void *second, void *const words[],
                              size_t count);

#endif
