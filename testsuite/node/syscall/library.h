/* What library.c exports. */
#ifndef OPENPOP_NODE_SYSCALL_LIBRARY_H
#define OPENPOP_NODE_SYSCALL_LIBRARY_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifndef LIBRARY
#define LIBRARY linked
#endif

struct library {
    int data;                /* 5 at first */
    long *total;             /* 1000 after the constructor */
    long *(*own_word)(void); /* thread-local, 7 at first */
    /* Adds 1 to `count` to the total, in a new team. Returns the last node that took part. */
    int (*add_up)(int count);
};

extern struct library linked;

/* Opens the copy that lies beside `path`. NULL on failure. */
static inline struct library *library_open(const char *path, void **handle)
{
    char copy[4096];
    (void)snprintf(copy, sizeof copy, "%.*s/opened.so", (int)(strrchr(path, '/') - path), path);
    *handle = dlopen(copy, RTLD_NOW);
    return *handle ? (struct library *)dlsym(*handle, "opened") : NULL;
}

#endif
