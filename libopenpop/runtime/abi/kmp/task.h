/* A task as clang's code sees it: this head, its private variables, and then the addresses of its shared
 * ones. Together they are the `data` of a task of the core. For the worker's thread alone. */
#ifndef OPENPOP_ABI_KMP_TASK_H
#define OPENPOP_ABI_KMP_TASK_H

#include "runtime/task/spawn.h"

#define KMP_SHAREDS_SIZE_BITS 28

struct kmp_task;
typedef int32_t kmp_task_function(int32_t thread, struct kmp_task *task);

struct kmp_task {
    void *shareds;
    kmp_task_function *body;
    int32_t part; /* of an untied task: where the body goes on */
    /* The compiler's padding, which it leaves alone. */
    uint32_t shareds_size : KMP_SHAREDS_SIZE_BITS;
    uint32_t has_destructor : 1;
    uint32_t has_priority : 1;
    uint32_t has_next_part : 1;
    kmp_task_function *destructor;
    int32_t priority;
};

_Static_assert(offsetof(struct kmp_task, destructor) == 24 && sizeof(struct kmp_task) == 40,
               "as clang lays it out");

/* A child of the current task, from the arguments of __kmpc_omp_task_alloc. Unless `start` is NULL, the core
 * calls that in place of the body. */
struct kmp_task *kmp_task_create(struct task_worker *worker, void (*start)(void *task), int32_t flags,
                                 size_t size, size_t shareds_size, kmp_task_function *body);
/* Calls the body, and destroys the private variables. Any thread. */
void kmp_task_run(struct kmp_task *task);
/* Another child of the current task, with the same bytes. */
struct kmp_task *kmp_task_copy(struct task_worker *worker, struct kmp_task *pattern);
void kmp_task_submit(struct task_worker *worker, struct kmp_task *task,
                     const struct task_dependences *dependences);
void kmp_task_run_undeferred(struct task_worker *worker, struct kmp_task *task);
/* Destroys its private variables, without running it. */
void kmp_task_discard(struct task_worker *worker, struct kmp_task *task);

#endif
