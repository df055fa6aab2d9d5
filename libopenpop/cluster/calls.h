/* Which memory each system call of x86-64 Linux reads and writes, from the manual pages. Pure. */
#ifndef OPENPOP_CLUSTER_CALLS_H
#define OPENPOP_CLUSTER_CALLS_H

#include "os/raw.h"

enum cluster_use {
    CLUSTER_VALUE,
    CLUSTER_READ,    /* `size` bytes, or that many for each of argument `count` */
    CLUSTER_UPDATE,  /* likewise; what the kernel changes is copied back */
    CLUSTER_FILL,    /* room for argument `count` items; the result says how many were written */
    CLUSTER_REPORT,  /* `size` bytes, written if the result is positive */
    CLUSTER_ADDRESS, /* updated; argument `count` points to its length, and `size` is the most unless 0 */
    CLUSTER_FD_SET,
    CLUSTER_NODE_MASK,       /* argument `count` bits */
    CLUSTER_READ_TYPED_TEXT, /* a System V message: a long, and argument `count` bytes */
    CLUSTER_FILL_TYPED_TEXT,
    CLUSTER_STRING,
    CLUSTER_STRINGS,
    CLUSTER_MASK,      /* the signal mask while the call blocks */
    CLUSTER_MASK_PAIR, /* points to that and its size */

    /* The data of a read or a write. It is always argument 1, with its size or number of iovecs in 2. */
    CLUSTER_READ_BUFFER,
    CLUSTER_FILL_BUFFER,
    CLUSTER_SENT_BUFFER, /* as those two, but no size is too large */
    CLUSTER_RECEIVED_BUFFER,
    CLUSTER_READ_VECTOR,
    CLUSTER_FILL_VECTOR,
    CLUSTER_SPLICED_VECTOR, /* either, by the end of the pipe */
    CLUSTER_READ_MESSAGE,
    CLUSTER_FILL_MESSAGE,
};

#define CLUSTER_NO_COUNT OS_RAW_ARGUMENTS

struct cluster_argument {
    uint8_t use;
    uint8_t count;
    uint16_t size;
    bool long_count; /* else it is an int */
};

struct cluster_signature {
    bool known;
    struct cluster_argument arguments[OS_RAW_ARGUMENTS];
};

struct cluster_signature cluster_calls_signature(long number, const long arguments[OS_RAW_ARGUMENTS]);
/* For a call that is not known: false if it uses no more than a small structure behind each argument. */
bool cluster_calls_may_follow_pointers(long number, const long arguments[OS_RAW_ARGUMENTS]);

#endif
