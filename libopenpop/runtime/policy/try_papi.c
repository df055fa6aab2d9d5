/* The helper of papi_trial.h: makes every call to PAPI that the runtime would. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/policy/counters.h"
#include "runtime/policy/papi_trial.h"

int main(void)
{
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    policy_papi_trial_waive();
    policy_counters_start();
    policy_counters_stop();
    return write(POLICY_PAPI_TRIAL_DESCRIPTOR, "", 1) != 1;
}
