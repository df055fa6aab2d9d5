/* How a node ended, and the words for that. A node's process says nothing itself: it leaves its last words
 * with its parent, and the origin's supervisor picks the one message of the job. */
#ifndef OPENPOP_LAUNCH_ENDING_H
#define OPENPOP_LAUNCH_ENDING_H

#include "common/freestanding/freestanding.h"
#include "common/job/launch.h"

/* On the wire as it is. */
struct ending {
    int32_t status; /* as from waitpid */
    struct freestanding_words words;
};

/* How well an ending explains the failure of a job. */
enum ending_weight {
    ENDING_NO_FAILURE,
    ENDING_SECOND_HAND,
    ENDING_BARE_STATUS, /* the origin may be about to say why, as when the program cannot be executed */
    ENDING_CAUSE
};

/* Before the fork of a node, counted from 0 among this process's. Returns where it will leave its words. */
const struct freestanding_words *ending_prepare(unsigned child);
/* In the child. COMMAND_FAIL leaves words from now on. */
void ending_become(unsigned child);
/* In the child: the file with the words, which becomes the job's (job/launch.h). */
int ending_descriptor(void);
/* In that file. A parent gets its first child's. */
struct job_launch_process *ending_process(void);

/* For a forked process that will start children of its own. */
void ending_forget(void);

/* Pass all the children's files to an origin that forms the job anew. */
bool ending_send_files(int link);
bool ending_receive_files(int link, unsigned count);

/* Of a child that has been reaped. */
struct ending ending_of(unsigned node, int status, const struct freestanding_words *words);
/* Of a node that has failed for this reason. */
struct ending ending_because(bool second_hand, const char *text);
enum ending_weight ending_weigh(const struct ending *ending);

void ending_set_host(unsigned node, const char *host);
/* The text with the host after each "node N", where that is known. It lasts until the next call. */
const char *ending_with_hosts(const char *text);
/* Prints the message. */
void ending_report(unsigned node, const struct ending *ending);

#endif
