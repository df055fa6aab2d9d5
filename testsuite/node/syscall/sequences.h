/* The worlds of sequences.c, and its steps that read and write. */
#ifndef OPENPOP_NODE_SYSCALL_SEQUENCES_H
#define OPENPOP_NODE_SYSCALL_SEQUENCES_H

#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "cases.h"

#define SIZE ((size_t)2 * MIB)

enum {
    PARTS = 4
};

/* A world's descriptors. The last three are pairs, read at the first and written at the second. */
enum {
    PLAIN_FILE,
    APPENDED_FILE,
    MAPPED_FILE,
    CLOSED,
    PIPE,
    STREAM = PIPE + 2,
    DATAGRAMS = STREAM + 2,
    SLOTS = DATAGRAMS + 2
};

struct world {
    char *memory;    /* SIZE bytes, with nothing mapped around them */
    int descriptors; /* the first */
    uint64_t random;
    FILE *log;
    char *text;
    size_t text_size;
};

static _Thread_local sigjmp_buf recovery[1];

/* The signal that ended the statement, or 0. */
#define GUARDED(...)                                                                                         \
    __extension__({                                                                                          \
        int signal_ = sigsetjmp(*recovery, 0);                                                               \
        if (!signal_) {                                                                                      \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        signal_;                                                                                             \
    })

static size_t below(struct world *world, size_t end)
{
    world->random = world->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(world->random >> 33) % end;
}

static void note(struct world *world, const char *what, struct iovec range, long result)
{
    int error = result == -1 ? errno : 0;
    (void)fprintf(world->log, "%s %#tx+%#zx: %ld, error %d\n", what, (char *)range.iov_base - world->memory,
                  range.iov_len, result, error);
}

/* It may run past the end of the world's memory. */
static struct iovec any_range(struct world *world)
{
    static const size_t sizes[] = {2, 100, 3 * PAGE, 3 * PAGE, 100000, MIB};
    size_t start = below(world, SIZE), most = sizes[below(world, sizeof sizes / sizeof *sizes)];
    return (struct iovec){world->memory + start, below(world, most)};
}

static struct iovec any_pages(struct world *world, size_t most)
{
    size_t size = (1 + below(world, most / PAGE)) * PAGE;
    return (struct iovec){world->memory + below(world, (SIZE - size) / PAGE + 1) * PAGE, size};
}

static bool overlap(struct iovec one, struct iovec other)
{
    return (char *)one.iov_base < (char *)other.iov_base + other.iov_len &&
           (char *)other.iov_base < (char *)one.iov_base + one.iov_len;
}

static int any_vector(struct world *world, struct iovec parts[PARTS])
{
    int count = 1 + (int)below(world, PARTS);
    for (int i = 0; i < count; i++) {
        parts[i] = any_range(world);
        for (int j = 0; j < i; j++)
            parts[i].iov_len *= !overlap(parts[i], parts[j]);
        if (i)
            note(world, "  with", parts[i], 0);
    }
    return count;
}

static int any_slot(struct world *world, bool writes)
{
    static const int slots[] = {PLAIN_FILE, PLAIN_FILE, APPENDED_FILE, PIPE,  PIPE,
                                STREAM,     STREAM,     DATAGRAMS,     CLOSED};
    int slot = slots[below(world, sizeof slots / sizeof *slots)];
    return slot + (slot >= PIPE && writes);
}

static bool is_writable(char *byte)
{
    return !GUARDED(*(volatile char *)byte = *byte);
}

static void clear_page(char *start, size_t size)
{
    (void)GUARDED(memset(start, 0, size));
}

static size_t rest_of_page(const char *address, const char *end)
{
    size_t rest = PAGE - (uintptr_t)address % PAGE;
    return rest < (size_t)(end - address) ? rest : (size_t)(end - address);
}

/* A call that meets a bad address may have filled more than it reports. That is not compared. */
static void clear_after_fault(const struct iovec *parts, int count, long result)
{
    bool faulted = false;
    for (int pass = 0; pass < 2; pass++) {
        size_t skipped = result > 0 ? (size_t)result : 0;
        for (int i = 0; i < count; i++) {
            char *start = parts[i].iov_base, *end = start + parts[i].iov_len;
            size_t skip = skipped < parts[i].iov_len ? skipped : parts[i].iov_len;
            skipped -= skip;
            for (start += skip; start < end; start += rest_of_page(start, end)) {
                if (pass == 0)
                    faulted |= !is_writable(start);
                else if (faulted)
                    clear_page(start, rest_of_page(start, end));
            }
        }
    }
}

static void transfer(struct world *world, bool writes)
{
    static const struct {
        const char *name;
        long read, write;
    } forms[] = {{"plain", SYS_read, SYS_write},         {"offset", SYS_pread64, SYS_pwrite64},
                 {"socket", SYS_recvfrom, SYS_sendto},   {"vector", SYS_readv, SYS_writev},
                 {"vector2", SYS_preadv2, SYS_pwritev2}, {"message", SYS_recvmsg, SYS_sendmsg}};
    int slot = any_slot(world, writes), descriptor = world->descriptors + slot;
    size_t form = slot >= STREAM ? below(world, 6) : below(world, 2) + 3 * below(world, 2);
    long number = writes ? forms[form].write : forms[form].read, result;
    long offset = form == 4 && (slot >= PIPE || below(world, 2)) ? -1 : (long)below(world, MIB);
    long flags = writes ? 0 : (long[]){0, 0, MSG_PEEK, MSG_TRUNC}[below(world, 4)];
    struct iovec parts[PARTS];
    int count = form < 3 ? (parts[0] = any_range(world), 1) : any_vector(world, parts);
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = (size_t)count};
    if (form < 3)
        result = syscall(number, descriptor, parts->iov_base, parts->iov_len, form == 1 ? offset : flags,
                         NULL, NULL);
    else if (form < 5)
        result = syscall(number, descriptor, parts, count, offset, 0L, 0L);
    else
        result = syscall(number, descriptor, &header, flags);
    int error = errno;
    (void)fprintf(world->log, "%s slot %d, flags %lx %x, ", writes ? "write" : "read", slot, flags,
                  header.msg_flags);
    errno = error;
    note(world, forms[form].name, parts[0], result);
    if (!writes && (result >= 0 || error == EFAULT))
        clear_after_fault(parts, count, result);
}

static void write_some(struct world *world)
{
    transfer(world, true);
}

static void read_some(struct world *world)
{
    transfer(world, false);
}

static void seek_or_cut(struct world *world)
{
    int file = world->descriptors + (below(world, 2) ? PLAIN_FILE : APPENDED_FILE);
    struct iovec range = {world->memory, below(world, SIZE)};
    if (below(world, 4))
        note(world, "lseek", range, lseek(file, (off_t)range.iov_len / 2, SEEK_SET));
    else
        note(world, "ftruncate", range, ftruncate(file, (off_t)range.iov_len));
}

/* Calls that fill a structure, which lies on the border of two pages if it can. */
static void use_structure(struct world *world)
{
    char *place = world->memory + (1 + below(world, SIZE / PAGE)) * PAGE - 8 * below(world, 3);
    int descriptor = world->descriptors + any_slot(world, false);
    struct iovec range = {place, 2 * sizeof(struct pollfd)};
    struct pollfd *polled = (struct pollfd *)place;
    switch (below(world, 4)) {
    case 0:
        note(world, "FIONREAD", range, ioctl(descriptor, FIONREAD, place));
        break;
    case 1:
        note(world, "getsockopt", range, getsockopt(descriptor, SOL_SOCKET, SO_TYPE, place, &(socklen_t){4}));
        break;
    case 2:
        /* Not in the job's table of calls. */
        note(world, "F_GETOWN_EX", range, fcntl(descriptor, F_GETOWN_EX, place));
        break;
    default:
        if (!GUARDED(polled[0] = (struct pollfd){descriptor, POLLIN, 0},
                     polled[1] = (struct pollfd){descriptor, POLLOUT, 0}))
            note(world, "poll", range, poll(polled, 2, 0));
    }
}

static void copy_within(struct world *world)
{
    struct iovec from = any_range(world), to = any_range(world);
    to.iov_len *= !overlap(from, to);
    long result = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    note(world, "  from", from, 0);
    note(world, "process_vm_readv", to, result);
}

#endif
