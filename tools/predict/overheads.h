/* Measures the costs on this machine that a thread's CPU time does not tell apart from the program's work.
 * For the main thread, while it is the only one. Takes about 20 ms. */
#ifndef OPENPOP_PREDICT_OVERHEADS_H
#define OPENPOP_PREDICT_OVERHEADS_H

#include "common/model/model.h"

/* Fills in trap_ns and interrupt_ns. */
void predict_overheads_measure(struct model_cluster *cluster);

#endif
