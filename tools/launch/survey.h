/* What a node tells the origin about itself before the program starts. */
#ifndef OPENPOP_LAUNCH_SURVEY_H
#define OPENPOP_LAUNCH_SURVEY_H

#include "common/job/launch.h"
#include "tools/launch/address.h"
#include "tools/launch/inspection.h"

struct survey {
    char host[ADDRESS_NAME_SIZE];
    char refusal[1024]; /* why the node cannot take part; or empty */
    char boot[40];      /* equal for nodes that share a kernel, whatever their host names */
    uint32_t machine_cpus;
    uint32_t on_one_core;
    uint32_t domain_count;
    struct job_domain domains[JOB_MAX_DOMAINS];
};

void survey_machine(struct survey *survey, unsigned node, unsigned node_count);

/* Makes the strings of one that came from another node safe. Returns whether it is a refusal, or its
 * numbers are possible. */
bool survey_check(struct survey *survey, unsigned node, unsigned node_count);
bool survey_is_domain(const struct job_domain *domain);

/* The program and the libraries that it would load in the present environment: a path and a digest of its
 * content for each, then NULL. The list lasts as long as the process. */
char **survey_files(const struct inspection *program);

/* Returns NULL, or a phrase that names the first file of this node that is not as on the origin. */
const char *survey_difference(char **own, char **origin);

bool survey_is_mpi_library(const char *name);
/* The path of an MPI library among the files; or NULL. */
const char *survey_mpi_library(char **files);

#endif
