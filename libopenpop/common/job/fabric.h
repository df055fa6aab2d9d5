/* What the node library asks of `openpop-fabric`, the companion (node/linux/companion.h) that calls the verbs
 * libraries for it. The two share an address space, so these are plain function calls.
 *
 * A *link* is a reliable connection to one peer on one channel. Each end has a ring of bytes, which the other
 * fills by RDMA writes. A send of a note follows them, and so tells the receiver that they have landed.
 * One thread at a time for each channel. */
#ifndef OPENPOP_JOB_FABRIC_H
#define OPENPOP_JOB_FABRIC_H

#include "common/job/launch.h"

/* How many notes, and how many work requests of any kind, may be on their way on a link. */
#define JOB_FABRIC_NOTES 16U
#define JOB_FABRIC_REQUESTS 64U
/* Staged bytes, pinned ones and staged ones again, one of which may wrap round the ring. */
#define JOB_FABRIC_MOST_WRITES 4

/* On the wire. Its sender's totals so far, modulo 2^32. */
struct job_fabric_note {
    uint32_t written;  /* bytes, to the other's ring */
    uint32_t consumed; /* bytes, of its own ring */
    uint32_t notes;    /* received */
};

struct job_fabric_post {
    unsigned write_count;
    struct job_fabric_write {
        const char *bytes; /* in the link's staging ring, or pinned */
        uint32_t size;
        uint32_t offset; /* in the peer's ring */
        bool is_pinned;
    } writes[JOB_FABRIC_MOST_WRITES];
    bool has_note;
    bool is_signalled; /* the note's completion is wanted */
    uint32_t ticket;   /* which that completion returns */
    struct job_fabric_note note;
};

struct job_fabric_completion {
    unsigned peer;
    const char *error; /* NULL for success */
    bool is_note;      /* one has arrived; else a signalled post is complete, with all before it */
    uint32_t ticket;
    struct job_fabric_note note;
};

struct job_fabric_rings {
    const char *incoming; /* mapped twice in a row, so that what wraps round is contiguous */
    char *staging;        /* for bytes on their way to the same offset of the peer's ring */
    uint32_t size;        /* of each; a power of 2 */
};

enum job_fabric_outcome {
    JOB_FABRIC_CONNECTED,
    JOB_FABRIC_REFUSED,   /* by some node; all of them know, and the TCP connections are in step */
    JOB_FABRIC_TIMED_OUT, /* likewise, after a wait */
};

struct job_fabric_text {
    char text[256];
};

struct job_fabric {
    /* Every node calls this once. They agree over channel 0's TCP connections, and come to one outcome. */
    enum job_fabric_outcome (*connect)(const struct job_launch *job, struct job_fabric_text *why);
    struct job_fabric_rings (*rings)(unsigned channel, unsigned peer);
    /* It becomes readable at the channel's next completion, and stays so until `rearm`. */
    int (*descriptor)(unsigned channel);
    /* False if the device has failed. Poll afterwards, for what has completed before. */
    bool (*rearm)(unsigned channel);
    /* Returns their number, which is negative if the device has failed. */
    int (*poll)(unsigned channel, struct job_fabric_completion completions[], int most);
    /* Returns 0 or an errno. */
    int (*post)(unsigned channel, unsigned peer, const struct job_fabric_post *post);
    /* Lets the device read one range for each channel. The kernel may refuse. */
    bool (*pin)(unsigned channel, const void *bytes, size_t size);
    void (*unpin)(unsigned channel);
};

#endif
