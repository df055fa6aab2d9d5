/* Which memory each system call of x86-64 Linux reads and writes, from the manual pages. Pure. */
#ifndef OPENPOP_CLUSTER_CALLS_H
#define OPENPOP_CLUSTER_CALLS_H

#include "os/raw.h"

/* Newer than some libc's headers. */
enum {
    CLUSTER_FUTEX_LOCK_PI2 = 13,
    CLUSTER_SYS_FUTEX_WAITV = 449,
    CLUSTER_SYS_FUTEX_WAKE = 454,
    CLUSTER_SYS_FUTEX_WAIT = 455,
    CLUSTER_SYS_FUTEX_REQUEUE = 456,
};

enum cluster_use {
    CLUSTER_VALUE,
    CLUSTER_READ,    /* `size` bytes, or that many for each of argument `count` */
    CLUSTER_UPDATE,  /* likewise; what the kernel changes is copied back */
    CLUSTER_FILL,    /* room for argument `count` items; the result says how many were written */
    CLUSTER_ADDRESS, /* updated; argument `count` points to its length */
    CLUSTER_FD_SET,
    CLUSTER_TYPED_TEXT, /* a System V message: a long, and argument `count` bytes */
    CLUSTER_STRING,
    CLUSTER_STRINGS,
    CLUSTER_READ_VECTOR, /* argument `count` is the number of iovecs */
    CLUSTER_FILL_VECTOR,
    CLUSTER_READ_MESSAGE,
    CLUSTER_FILL_MESSAGE,
    CLUSTER_MASK,      /* the signal mask while the call blocks */
    CLUSTER_MASK_PAIR, /* points to that and its size */
};

#define CLUSTER_NO_COUNT OS_RAW_ARGUMENTS

struct cluster_argument {
    uint8_t use;
    uint8_t count;
    uint16_t size;
};

struct cluster_signature {
    bool known;
    struct cluster_argument arguments[OS_RAW_ARGUMENTS];
};

struct cluster_signature cluster_calls_signature(long number, const long arguments[OS_RAW_ARGUMENTS]);

#endif
