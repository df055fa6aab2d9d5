/* The process image as the loader left it. For the first thread, on its private stack. */
#ifndef OPENPOP_SPACE_IMAGE_H
#define OPENPOP_SPACE_IMAGE_H

#include "node/linux/maps.h"
#include "node/thread/thread.h"

/* Reads the mappings. The result is equal on nodes that have the same code at the same addresses. */
uint64_t space_image_survey(void);
/* Empty if there is none. */
struct linux_mapping space_image_vdso(void);
/* Whether both addresses lie in the code of one program or library. */
bool space_image_is_same_code(uintptr_t address, uintptr_t other);
/* At the origin: records all of them, except this library's own, as the job's memory. */
void space_image_share(struct thread *thread);

#endif
