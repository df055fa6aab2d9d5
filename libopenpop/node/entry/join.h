/* Joins the job, before any constructor has run. The origin shares its image and goes on to main. The other
 * nodes never return: their first thread becomes the service thread. */
#ifndef OPENPOP_ENTRY_JOIN_H
#define OPENPOP_ENTRY_JOIN_H

#include "node/linux/maps.h"

/* Opens the link of thread_launch, and sets the handler of every message. The fuzzer begins here. */
void entry_join_open(size_t page_size, struct linux_mapping vdso);

#endif
