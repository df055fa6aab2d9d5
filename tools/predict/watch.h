/* Runs the program on the model, and keeps that going: it takes the turn from a thread that blocks in the
 * kernel, and lets the model's time pass while all of them do. For the main thread. A failure ends the
 * process with a message. */
#ifndef OPENPOP_PREDICT_WATCH_H
#define OPENPOP_PREDICT_WATCH_H

#include "common/model/model.h"

struct predict_run {
    int status; /* as from waitpid */
    uint64_t wall_ns;
    unsigned job_count;
    struct model **jobs;
};

/* Passes signals on to the program, and returns when that has ended. */
void predict_watch_run(const struct model_cluster *cluster, char **argv, struct predict_run *run);

#endif
