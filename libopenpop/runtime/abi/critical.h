/* Critical sections for every front, so that those of one name exclude each other whichever compiler made
 * them. As under the compilers' own runtimes, a section may call the other compiler's code that uses the same
 * name. Any thread. */
#ifndef OPENPOP_ABI_CRITICAL_H
#define OPENPOP_ABI_CRITICAL_H

#include <stdatomic.h>

/* The compiler emits one zeroed word for each name. Only the word's symbol tells the name. */
typedef _Atomic(struct abi_section *) abi_critical_name;

enum abi_compiler {
    ABI_GCC,
    ABI_CLANG,
};

/* GCC gives its unnamed section no word, so this one stands in. */
extern abi_critical_name abi_critical_unnamed;

void abi_critical_enter(abi_critical_name *name, enum abi_compiler compiler);
void abi_critical_leave(abi_critical_name *name);

/* The section for atomic updates that the processor cannot do, and for adding to a reduction's original. */
void abi_atomic_begin(void);
void abi_atomic_end(void);

/* In the child of a fork. */
void abi_critical_after_fork(void);

#endif
