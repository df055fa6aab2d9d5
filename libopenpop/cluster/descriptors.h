/* Keeps the job's own descriptors out of the program's sight. At home, for a thread's own SIGSYS handler. */
#ifndef OPENPOP_CLUSTER_DESCRIPTORS_H
#define OPENPOP_CLUSTER_DESCRIPTORS_H

#include <stdbool.h>

bool cluster_descriptors_is_ours(int descriptor);
/* close_range(2), for all but ours. */
long cluster_descriptors_close(unsigned first, unsigned last, long flags);
/* One more than the program's highest descriptor, held between `least` and `most`. */
int cluster_descriptors_end(int least, int most);

#endif
