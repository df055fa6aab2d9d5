/* The program's exec. The process becomes `openpop rejoin`, which forms the job anew and then executes what
 * the program asked for. */
#ifndef OPENPOP_SYSCALL_EXEC_H
#define OPENPOP_SYSCALL_EXEC_H

/* For the first thread, with the job's descriptor. */
void syscall_exec_open(int descriptor);

/* The program has chosen its CPUs, so the next one keeps them. Any thread. */
void syscall_exec_note_affinity(void);

/* The program starts a child. Any thread. */
void syscall_exec_note_child(void);

#endif
