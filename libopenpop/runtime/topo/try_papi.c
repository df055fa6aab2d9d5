/* The helper of papi_trial.h: makes every call to PAPI that the runtime would. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/topo/counters.h"
#include "runtime/topo/papi_trial.h"

int main(void)
{
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    topo_papi_trial_waive();
    topo_counters_start();
    topo_counters_stop();
    return write(TOPO_PAPI_TRIAL_DESCRIPTOR, "", 1) != 1;
}
