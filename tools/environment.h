/* Prepares the environment that the program starts with. What the user had in a list stays in it. Every
 * failure ends the process with a message. */
#ifndef OPENPOP_TOOLS_ENVIRONMENT_H
#define OPENPOP_TOOLS_ENVIRONMENT_H

void environment_set(const char *name, const char *value);

/* Where the runtime is. Release with free(). */
char *environment_library_folder(void);

void environment_prepare_one_node(void);

/* `job_descriptor` is where every node will find its struct net_job. */
void environment_prepare_job(int job_descriptor);

/* For a node that was given the origin's environment, and has a descriptor of its own. */
void environment_set_job(int job_descriptor);

#endif
