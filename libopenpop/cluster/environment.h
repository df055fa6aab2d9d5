/* The environment that `openpop run` made for the job. For the first thread, before the program runs. */
#ifndef OPENPOP_CLUSTER_ENVIRONMENT_H
#define OPENPOP_CLUSTER_ENVIRONMENT_H

/* Takes out what only this process needs, so that the program and its children see what they would on one
 * node. */
void cluster_environment_clean(char **environment);

#endif
