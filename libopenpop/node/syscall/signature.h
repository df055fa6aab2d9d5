/* Which memory each system call reads and writes, from the manual pages. Pure. */
#ifndef OPENPOP_SYSCALL_SIGNATURE_H
#define OPENPOP_SYSCALL_SIGNATURE_H

#include "common/arch/syscall.h"

#include <limits.h>

/* The kernel moves no more than this in one call. */
#define SYSCALL_TRANSFER_MAX ((size_t)INT_MAX & ~(size_t)4095)

enum syscall_use {
    SYSCALL_VALUE,
    SYSCALL_READ,    /* `size` bytes, or that many for each of argument `count` */
    SYSCALL_UPDATE,  /* likewise; what the kernel changes is copied back */
    SYSCALL_FILL,    /* room for argument `count` items; the result says how many were written */
    SYSCALL_REPORT,  /* `size` bytes, written if the result is positive */
    SYSCALL_ADDRESS, /* updated; argument `count` points to its length, and `size` is the most unless 0 */
    SYSCALL_FD_SET,
    SYSCALL_NODE_MASK,       /* argument `count` bits */
    SYSCALL_READ_TYPED_TEXT, /* a System V message: a long, and argument `count` bytes */
    SYSCALL_FILL_TYPED_TEXT,
    SYSCALL_STRING,
    SYSCALL_STRINGS,
    SYSCALL_MASK,      /* the signal mask while the call blocks */
    SYSCALL_MASK_PAIR, /* points to that and its size */

    /* The data of a read or a write. It is always argument 1, with its size or number of iovecs in 2. */
    SYSCALL_READ_BUFFER,
    SYSCALL_FILL_BUFFER,
    SYSCALL_SENT_BUFFER, /* as those two, but no size is too large */
    SYSCALL_RECEIVED_BUFFER,
    SYSCALL_READ_VECTOR,
    SYSCALL_FILL_VECTOR,
    SYSCALL_SPLICED_VECTOR, /* either, by the end of the pipe */
    SYSCALL_READ_MESSAGE,
    SYSCALL_FILL_MESSAGE,
};

#define SYSCALL_NO_COUNT ARCH_SYSCALL_ARGUMENTS

struct syscall_argument {
    uint8_t use;
    uint8_t count;
    uint16_t size;
    bool long_count; /* else it is an int */
};

struct syscall_signature {
    bool known;
    struct syscall_argument arguments[ARCH_SYSCALL_ARGUMENTS];
};

struct syscall_signature syscall_signature_of(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);
/* For a call that is not known: false if it uses no more than a small structure behind each argument. */
bool syscall_signature_may_follow_pointers(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS]);

#endif
