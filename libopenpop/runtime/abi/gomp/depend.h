/* GCC's lists of dependences, as task/ takes them. Any thread. */
#ifndef OPENPOP_ABI_GOMP_DEPEND_H
#define OPENPOP_ABI_GOMP_DEPEND_H

#include "runtime/heap/heap.h"
#include "runtime/task/spawn.h"

#define GOMP_FEW_DEPENDENCES 16

/* Needs no initialising. */
struct gomp_depend {
    struct task_dependences list;
    struct task_dependence *many;
    struct task_dependence few[GOMP_FEW_DEPENDENCES];
};

/* Reads the `depend` argument of a GOMP call, which may be NULL; the result is then NULL too. It is valid
 * until gomp_depend_release. */
const struct task_dependences *gomp_depend_read(struct gomp_depend *storage, void **depend);

static inline void gomp_depend_release(struct gomp_depend *storage)
{
    if (BASE_UNLIKELY(storage->many))
        heap_free(storage->many);
}

#endif
