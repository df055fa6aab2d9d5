/* The constructs whose cost is counted. The reductions and loops check their sums. */
#ifndef OPENPOP_BENCHMARKS_OPERATIONS_H
#define OPENPOP_BENCHMARKS_OPERATIONS_H

/* Ends the process if there is no such operation, or its result is wrong. */
void operations_run(const char *name, int times);

/* The program defines this: a moment's work on private data, before each construct and in each iteration. */
void operations_work(void);

#endif
