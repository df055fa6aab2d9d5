/* The trace file. The runtime and the node library write it, and tools/trace/ reads it.
 *
 * A file is a header, then blocks of whole records. Numbers are little-endian, and nothing has padding.
 * Within a version, kinds, flags and values of enums may be added: a reader skips what it does not know. */
#ifndef OPENPOP_TRACE_FORMAT_H
#define OPENPOP_TRACE_FORMAT_H

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are stored as they lie in memory");

#define TRACE_MAGIC "OPOPTRC\n"
#define TRACE_VERSION 1

#define TRACE_MAX_BLOCK (1U << 20) /* bytes of records */
#define TRACE_MAX_RECORD 8192
#define TRACE_MAX_NODES 1024
#define TRACE_MAX_DOMAINS 1024
#define TRACE_MAX_THREADS 65536
#define TRACE_MAX_CALLERS 16
#define TRACE_MAX_BUILD_ID 40
/* No time or duration is above this, which is two years. */
#define TRACE_MAX_NS (UINT64_C(1) << 56)

/* The same in every version. Checksums are CRC-32, as in zlib. */
struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* of the fields above */
};

struct trace_block {
    uint32_t sequence; /* from 0 */
    uint32_t size;     /* of the records that follow */
    uint32_t records_checksum;
    uint32_t checksum; /* of the fields above */
};

enum trace_kind {
    TRACE_START = 1,
    TRACE_END,
    TRACE_DOMAIN,
    TRACE_MODULE,
    TRACE_FAULT,
    TRACE_MIGRATION,
    TRACE_REGION,
    TRACE_SHARE,
    TRACE_REGION_TOTAL,
    TRACE_SHARE_TOTAL,
    TRACE_SINGLE_TOTAL,
    TRACE_DECISION,
    TRACE_MEMORY,
    TRACE_RELEASE,
    TRACE_DROPPED,
    TRACE_KINDS
};

/* Begins every record. In all of them:
 *   region  is the address of a parallel region's outlined function, or 0;
 *   thread  is the thread's number in its outermost team, or 0 if it has been in none;
 *   ns      is a duration that ended at `time`;
 *   a text  ends with a zero byte, and may hold any other bytes. */
struct trace_head {
    uint16_t kind;
    uint16_t size; /* of the whole record; a multiple of 8 */
    uint16_t node; /* that recorded it */
    uint16_t flags;
    uint64_t time; /* nanoseconds on the origin's clock since the trace began */
};

/* The first record, and the only one of its kind. */
struct trace_start {
    struct trace_head head;
    uint64_t wall_ns;       /* since 1970 */
    uint64_t fault_cost_ns; /* of fetching one page; 0 on one machine */
    uint32_t node_count;
    uint32_t domain_count;
    uint32_t page_size;
    uint32_t process;
    char command[]; /* the program and its arguments, between spaces; cut if long */
};

/* TRACE_END is only a head. It is the last record of a program that exited. */

struct trace_domain {
    struct trace_head head;
    uint32_t domain;
    uint32_t node;
    uint32_t cpu_count;
    int32_t numa_node; /* -1 if unknown or several */
};

#define TRACE_MODULE_PROGRAM 1U /* the executable */
#define TRACE_MODULE_RUNTIME 2U /* a part of libopenpop */

/* A library that dlopen loads is noticed only later, so faults in it may come before its record. */
struct trace_module {
    struct trace_head head;
    uint64_t bias;       /* an address in the process, less the same in the file */
    uint64_t start, end; /* in the process; includes the bss */
    uint64_t build_id_size;
    uint8_t build_id[TRACE_MAX_BUILD_ID];
    char path[];
};

#define TRACE_FAULT_WRITE 1U
#define TRACE_FAULT_AGAIN 2U    /* the node had had the page, and lost it */
#define TRACE_FAULT_OUTSIDE 4U  /* in no region: `region` is the last that the thread was in */
#define TRACE_FAULT_SINGLE 8U   /* the thread has begun a `single` since its last barrier */
#define TRACE_FAULT_SYSTEM 16U  /* for a system call or a signal; `address` may be only the page's */
#define TRACE_FAULT_BARRIER 32U /* inside a barrier, which may run tasks */
#define TRACE_FAULT_PLANNED 64U /* no fault, but a wait for prefetched pages, without address or code */
#define TRACE_FAULT_TURN 128U   /* it waited for its node's turn in a reduction */

/* A thread waited for a page from another node. */
struct trace_fault {
    struct trace_head head;
    uint64_t ns;
    uint64_t address;
    uint64_t code;   /* the instruction */
    uint64_t caller; /* the word on top of the stack, or 0; in a leaf function, the return address */
    uint64_t region; /* the innermost */
    uint32_t thread;
    uint32_t phase; /* the same in all threads of a team; rises at each barrier and region */
};

enum trace_cause {
    TRACE_ASSIGNED,    /* the team's layout, placement or the program gave the thread another node */
    TRACE_SYSTEM_CALL, /* `detail` is its number */
    TRACE_HOME_MEMORY, /* it touched memory that only the origin has, or it crashed */
    TRACE_SIGNAL,
    TRACE_NODE_LOCAL, /* it touched node-local memory of the node that it goes to */
    TRACE_RETURN,     /* back to its assigned node after one of the four above */
};

/* A thread left head.node. */
struct trace_migration {
    struct trace_head head;
    uint64_t code;
    uint64_t region;
    uint32_t thread;
    uint16_t to;
    uint16_t cause;
    uint64_t detail;
};

/* A set of nodes has a bit for each. In a job of more than 64, those that are equal modulo 64 share one. */
static inline uint64_t trace_node_bit(unsigned node)
{
    return UINT64_C(1) << node % 64;
}

/* Regions come in two forms. TRACE_REGION and TRACE_SHARE are single calls, for a timeline: where a program
 * makes very many, most are left out. The totals count every call. */

struct trace_region {
    struct trace_head head;
    uint64_t ns; /* from the fork to the end of the join */
    uint64_t region;
    uint64_t nodes; /* a bit for each that had threads at the fork or the join */
    uint32_t team_size;
    uint32_t level; /* of nesting, from 1 */
    uint32_t thread;
    uint32_t phase; /* at the fork */
};

/* One thread's part in a call. It ends before the join, so the rest of the region's time is a wait too. Tasks
 * that it runs there, and each change of node, make further parts. */
struct trace_share {
    struct trace_head head;
    uint64_t ns;
    uint64_t barrier_ns; /* of that, in barriers with no task to run */
    uint64_t region;
    uint32_t thread;
    uint16_t domain;
    uint16_t level;
};

/* Each total is what has been added since the last with the same key, so sum them. They include calls that
 * are still running. Of very short calls and barriers only a sample is timed, and the rest are estimated. */

struct trace_region_total {
    struct trace_head head;
    uint64_t region;
    uint64_t calls;
    uint64_t timed_calls;
    uint64_t ns;
    uint64_t nodes;     /* in any call so far */
    uint32_t team_size; /* the largest so far */
    uint32_t level;
};

struct trace_share_total {
    struct trace_head head;
    uint64_t region;
    uint64_t calls;
    uint64_t ns;
    uint64_t barriers;
    uint64_t barrier_ns; /* part of `ns`; either may be an estimate, so it can exceed it */
    uint32_t thread;
    uint16_t domain;
    uint16_t level;
};

/* How often this thread, on head.node, was the one to run a `single`. */
struct trace_single_total {
    struct trace_head head;
    uint64_t region;
    uint64_t code; /* a return address */
    uint64_t count;
    uint32_t thread;
    uint32_t unused;
};

enum trace_subject {
    TRACE_OF_LOOP,      /* HetProbe's, for the loop at `code` */
    TRACE_OF_PLACEMENT, /* a change of nodes, for `region` or, if that is 0, the whole program */
    TRACE_OF_REGION,    /* why `region` runs where it does */
    TRACE_OF_BALANCE,
};

#define TRACE_DECISION_REPEATED 1U /* nothing has changed but the figures in its reason */

/* A later one with the same subject, region and code replaces an earlier one. */
struct trace_decision {
    struct trace_head head;
    uint64_t region;
    uint64_t code;  /* a return address, or 0 */
    uint64_t nodes; /* a bit for each that is chosen */
    uint32_t subject;
    uint32_t unused;
    char decision[32]; /* as in the statistics: "one node", "split" and so on */
    char reason[];
};

enum trace_use {
    TRACE_HEAP,    /* from malloc and related functions; lies within a mapping */
    TRACE_MAPPING, /* from mmap or mremap */
    TRACE_STACK,   /* of `thread`, with its thread-local data; may lie within a mapping */
};

/* Only in a job. It lasts until its release, or until another of the same use overlaps it. Where a program
 * allocates very often, most blocks are left out. */
struct trace_memory {
    struct trace_head head;
    uint64_t address;
    uint64_t size;
    uint32_t thread;
    uint16_t use;
    uint16_t caller_count;
    uint64_t callers[]; /* return addresses, innermost first, beginning with the caller of malloc or mmap */
};

/* May name memory of which there is no record. */
struct trace_release {
    struct trace_head head;
    uint64_t address;
    uint64_t size; /* 0 for TRACE_HEAP: the block that begins there */
    uint32_t use;
    uint32_t unused;
};

/* What head.node has not recorded since its last such record. */
struct trace_dropped {
    struct trace_head head;
    uint64_t faults;         /* for lack of room */
    uint64_t others;         /* likewise */
    uint64_t thinned_calls;  /* left out by design: TRACE_REGION records, */
    uint64_t thinned_blocks; /* and heap blocks */
};

/* To be read by head.kind. Only `head.size` bytes of it exist. */
union trace_record {
    struct trace_head head;
    struct trace_start start;
    struct trace_domain domain;
    struct trace_module module;
    struct trace_fault fault;
    struct trace_migration migration;
    struct trace_region region;
    struct trace_share share;
    struct trace_region_total region_total;
    struct trace_share_total share_total;
    struct trace_single_total single_total;
    struct trace_decision decision;
    struct trace_memory memory;
    struct trace_release release;
    struct trace_dropped dropped;
};

#endif
