#include "node/syscall/aio.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/syscall/forward.h"
#include "node/thread/uaccess.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>

enum {
    CONTEXTS_MAX = 1024,
    EVENTS_MAX = 65536, /* the default of fs.aio-max-nr */
    LEAST_EVENTS = 128
};

/* A context's id is the address of a mapping, as in the kernel. libaio looks there for the kernel's ring,
 * finds zeros, and makes the system call. The events follow that page. */
static struct context {
    uintptr_t id; /* 0 if free */
    size_t capacity, first, count;
    size_t reserved;         /* events, for requests under way */
    _Atomic uint32_t change; /* counts changes to these fields */
} contexts[CONTEXTS_MAX];
/* Its holder must not touch shared memory. */
static struct freestanding_lock lock;

static size_t size_of(size_t capacity)
{
    return coherence_page_size + capacity * sizeof(struct io_event);
}

static struct io_event *event_at(const struct context *context, size_t index)
{
    return (struct io_event *)(context->id + coherence_page_size) +
           (context->first + index) % context->capacity;
}

/* Returns with the lock held, unless there is no such context. */
static struct context *lock_entry(uintptr_t id)
{
    freestanding_lock(&lock);
    for (size_t i = 0; i < CONTEXTS_MAX; i++)
        if (contexts[i].id == id)
            return &contexts[i];
    freestanding_unlock(&lock);
    return NULL;
}

static struct context *lock_context(uintptr_t id)
{
    return id ? lock_entry(id) : NULL;
}

static void announce_and_unlock(struct context *context)
{
    context->change++;
    freestanding_unlock(&lock);
    transport_progress_wake(&context->change, INT32_MAX);
}

static long destroy(uintptr_t id)
{
    struct context *context = lock_context(id);
    if (!context)
        return -EINVAL;
    ARCH_SYSCALL(SYS_munmap, id, size_of(context->capacity));
    context->id = 0;
    announce_and_unlock(context);
    return 0;
}

static long set_up(unsigned events, uintptr_t *where)
{
    uintptr_t id;
    if (arch_copy_checked(&id, where, sizeof id))
        return -EFAULT;
    if (id || !events)
        return -EINVAL;
    struct context *context = events <= EVENTS_MAX ? lock_entry(0) : NULL;
    if (!context)
        return -EAGAIN;
    size_t capacity = BASE_MAX(2 * (size_t)events, LEAST_EVENTS);
    long start = ARCH_SYSCALL(SYS_mmap, 0, size_of(capacity), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    context->id = id = arch_syscall_failed(start) ? 0 : (uintptr_t)start;
    context->capacity = capacity;
    context->first = context->count = context->reserved = 0;
    freestanding_unlock(&lock);
    if (!id)
        return -ENOMEM;
    if (!arch_copy_checked(where, &id, sizeof id))
        return 0;
    destroy(id);
    return -EFAULT;
}

struct call {
    long number, arguments[ARCH_SYSCALL_ARGUMENTS];
};

/* Turns `call` into the system call that does the request. Returns 0, or the error that io_submit gives. */
static long translate(const struct iocb *block, struct iovec *buffer, struct call *call)
{
    unsigned command = block->aio_lio_opcode;
    bool reads = command == IOCB_CMD_PREAD || command == IOCB_CMD_PREADV;
    bool writes = command == IOCB_CMD_PWRITE || command == IOCB_CMD_PWRITEV;
    bool plain = command == IOCB_CMD_PREAD || command == IOCB_CMD_PWRITE;
    long mode = ARCH_SYSCALL(SYS_fcntl, block->aio_fildes, F_GETFL);
    if (block->aio_reserved2 || (long)block->aio_nbytes < 0)
        return -EINVAL;
    if (mode < 0 || (reads && (mode & O_ACCMODE) == O_WRONLY) || (writes && (mode & O_ACCMODE) == O_RDONLY) ||
        ((block->aio_flags & IOCB_FLAG_RESFD) && ARCH_SYSCALL(SYS_fcntl, block->aio_resfd, F_GETFD) < 0))
        return -EBADF;
    /* IOCB_CMD_POLL is refused too, as before Linux 4.18. */
    if ((!reads && !writes && command != IOCB_CMD_FSYNC && command != IOCB_CMD_FDSYNC) ||
        block->aio_offset < 0)
        return -EINVAL;
    *buffer = (struct iovec){(void *)block->aio_buf, block->aio_nbytes};
    call->number = reads                       ? SYS_preadv2
                   : writes                    ? SYS_pwritev2
                   : command == IOCB_CMD_FSYNC ? SYS_fsync
                                               : SYS_fdatasync;
    call->arguments[0] = block->aio_fildes;
    call->arguments[1] = plain ? (long)buffer : (long)block->aio_buf;
    call->arguments[2] = plain ? 1 : (long)block->aio_nbytes;
    call->arguments[3] =
        ARCH_SYSCALL(SYS_lseek, block->aio_fildes, 0, SEEK_CUR) == -ESPIPE ? -1 : block->aio_offset;
    call->arguments[4] = 0;
    call->arguments[5] = block->aio_rw_flags;
    return 0;
}

static long submit_one(struct thread *thread, uintptr_t id, struct iocb *const *pointer)
{
    uintptr_t address;
    struct iocb block;
    struct iovec buffer;
    struct call call;
    if (arch_copy_checked(&address, (const void *)pointer, sizeof address) ||
        arch_copy_checked(&block, (const void *)address, sizeof block))
        return -EFAULT;
    long result = translate(&block, &buffer, &call);
    if (result)
        return result;
    struct context *context = lock_context(id);
    if (!context)
        return -EINVAL;
    bool has_room = context->count + context->reserved < context->capacity;
    context->reserved += has_room;
    freestanding_unlock(&lock);
    if (!has_room)
        return -EAGAIN;

    result = syscall_forward(thread, call.number, call.arguments);
    result = syscall_forward_finish(thread, call.number, call.arguments, result);
    if (!(context = lock_context(id)))
        return -EINVAL;
    context->reserved--;
    if (result != ARCH_SYSCALL_RESTART)
        *event_at(context, context->count++) =
            (struct io_event){.data = block.aio_data, .obj = address, .res = result};
    announce_and_unlock(context);
    if (result == ARCH_SYSCALL_RESTART)
        return result;
    if (block.aio_flags & IOCB_FLAG_RESFD)
        ARCH_SYSCALL(SYS_write, block.aio_resfd, &(uint64_t){1}, sizeof(uint64_t));
    return 0;
}

static bool exists(uintptr_t id)
{
    bool found = lock_context(id);
    if (found)
        freestanding_unlock(&lock);
    return found;
}

static long submit(struct thread *thread, uintptr_t id, long count, struct iocb *const *blocks)
{
    if (count < 0 || !exists(id))
        return -EINVAL;
    long done = 0, result = 0;
    bool interrupted = false;
    while (done < count) {
        result = submit_one(thread, id, blocks + done);
        /* As on Linux, a signal does not cut the list short. A deferred one stays blocked until we return. */
        if (result == ARCH_SYSCALL_RESTART && done)
            interrupted |= atomic_exchange(&thread->interrupted, 0);
        else if (result)
            break;
        else
            done++;
    }
    if (interrupted)
        thread->interrupted = 1;
    return done ? done : result;
}

static long get_events(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    long least = arguments[1], most = arguments[2], done = 0, waited = 0;
    struct timespec time = {0};
    if (arguments[4] && thread_get_user(&time, arguments[4], sizeof time))
        return -EFAULT;
    if (least < 0 || most < least)
        return -EINVAL;
    time = arch_timespec(arch_now_ns() + (time.tv_sec < 0 ? 0 : thread_time_ns(time)));
    struct transport_wait_limits patience = {.interrupted = &thread->interrupted,
                                             .deadline = arguments[4] ? &time : NULL};
    for (struct context *context; (context = lock_context((uintptr_t)arguments[0]));) {
        uint32_t seen = context->change;
        bool found = done < most && context->count;
        struct io_event event = *event_at(context, 0);
        context->first += found;
        context->count -= found;
        freestanding_unlock(&lock);
        if (found) {
            if (arch_copy_checked((struct io_event *)arguments[3] + done, &event, sizeof event))
                return done ? done : -EFAULT;
            done++;
        } else if (done >= least || waited == -ETIMEDOUT) {
            return done;
        } else if (waited == -EINTR || waited == ARCH_SYSCALL_RESTART) {
            return done ? done : -EINTR;
        } else {
            coherence_release_holds(&thread->coherence);
            waited = transport_progress_wait(&context->change, seen, &patience);
        }
    }
    return done ? done : -EINVAL;
}

/* libaio passes the pair of a mask and its size even when there is no mask. */
static bool has_mask(const void *pair)
{
    uintptr_t mask = 0;
    return pair && (arch_copy_checked(&mask, pair, sizeof mask) || mask);
}

long syscall_aio(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    switch (number) {
    case SYS_io_setup:
        return set_up((unsigned)arguments[0], (uintptr_t *)arguments[1]);
    case SYS_io_destroy:
        return destroy((uintptr_t)arguments[0]);
    case SYS_io_submit:
        return submit(thread, (uintptr_t)arguments[0], arguments[1], (struct iocb *const *)arguments[2]);
    case SYS_io_getevents:
        return get_events(thread, arguments);
    case SYS_io_pgetevents:
        return has_mask((const void *)arguments[5]) ? -ENOSYS : get_events(thread, arguments);
    default:
        /* io_cancel finds every request complete. */
        return -EINVAL;
    }
}
