/* The process image as the loader left it. For the first thread, on its private stack. */
#ifndef OPENPOP_CLUSTER_IMAGE_H
#define OPENPOP_CLUSTER_IMAGE_H

#include "cluster/thread.h"
#include "os/maps.h"

/* Reads the mappings. The result is equal on nodes that have the same code at the same addresses. */
uint64_t cluster_image_survey(void);
/* Empty if there is none. */
struct os_mapping cluster_image_vdso(void);
/* At the origin: shares all of them but this library's. */
void cluster_image_share(struct cluster_thread *thread);

/* The rest are for any thread at home. After setrlimit: grows the main stack, as far as there is room. */
void cluster_image_follow_stack_limit(struct cluster_thread *thread);
/* Warns if a SIGSEGV at `address` came from that lack of room. */
void cluster_image_explain_crash(uintptr_t address);

#endif
