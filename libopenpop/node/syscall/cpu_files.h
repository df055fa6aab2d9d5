/* The files in /sys from which libc counts the machine's CPUs. They list the job's too. At home, for the
 * thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_CPU_FILES_H
#define OPENPOP_SYSCALL_CPU_FILES_H

#include "node/thread/cpus.h"

#include <stdbool.h>

/* open(2). False if the call is for another file, or the real one will do. */
bool syscall_cpu_files_open(const char *path, int flags, long *result);
/* Writes a line like "0-3,8", of at most 4 KiB, and returns its length. */
long syscall_cpu_files_print(char *text, const struct thread_cpus *cpus);

#endif
