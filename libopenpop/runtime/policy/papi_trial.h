/* PAPI's start crashes on some virtual machines, and may hang on a device. So a helper program counts once
 * before this process loads PAPI. The program gets no SIGCHLD, and has no child to wait for. One thread at a
 * time. */
#ifndef OPENPOP_POLICY_PAPI_TRIAL_H
#define OPENPOP_POLICY_PAPI_TRIAL_H

#include <stdbool.h>

#define POLICY_PAPI_TRIAL_SECONDS 3
/* The helper writes a byte there if it survives. */
#define POLICY_PAPI_TRIAL_DESCRIPTOR 3

/* Whether the helper ended normally and in time, with or without PAPI. Only the first call runs it. */
bool policy_papi_trial_passes(void);

/* Before that, for a program that is not in the helper's folder, as the runtime is. */
void policy_papi_trial_set_folder(const char *folder);

/* For the helper itself. */
void policy_papi_trial_waive(void);

#endif
