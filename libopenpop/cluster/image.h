/* The process image as the loader left it. For the first thread, on its private stack. */
#ifndef OPENPOP_CLUSTER_IMAGE_H
#define OPENPOP_CLUSTER_IMAGE_H

#include "cluster/thread.h"
#include "os/maps.h"

/* Reads the mappings. The result is equal on nodes that have the same code at the same addresses. */
uint64_t cluster_image_survey(void);
/* Empty if there is none. */
struct os_mapping cluster_image_vdso(void);
/* At the origin: makes all of them but this library's the job's. */
void cluster_image_share(struct cluster_thread *thread);

#endif
