/* The files in /sys from which libc counts the machine's CPUs. They list the job's too. At home, for the
 * thread's own SIGSYS handler. */
#ifndef OPENPOP_SYSCALL_CPU_FILES_H
#define OPENPOP_SYSCALL_CPU_FILES_H

#include "node/thread/cpus.h"

/* For each descriptor that the program has opened by name. Replaces it if it is one of those files. */
void syscall_cpu_files_opened(int descriptor, const char *path);
/* Writes a line like "0-3,8", of at most 4 KiB, and returns its length. */
long syscall_cpu_files_print(char *text, const struct thread_cpus *cpus);

#endif
