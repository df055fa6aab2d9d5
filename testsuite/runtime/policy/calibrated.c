/* What a calibration changes in the runtime, in a fake job. */
#include <stdlib.h>
#include <unistd.h>

#include "runtime/policy/calibration.h"
#include "runtime/policy/speeds.h"
#include "runtime/sync/wait.h"
#include "runtime/topo/divide.h"
#include "support/check.h"
#include "support/fake_job.h"

int main(void)
{
    static struct policy_calibration calibration = {.fault_cost_ns = 123456,
                                                    .break_even_ns = 654321,
                                                    .domain_count = FAKE_DOMAINS,
                                                    .speeds = {8, 8, 2, 2, 2, 4}};
    char path[] = "calibrated-XXXXXX";
    close(mkstemp(path));
    clearenv();
    job_find();
    struct topo_domains domains = topo_divide_job_domains(job_current);
    CHECK(policy_calibration_write(path, &domains, &calibration));
    free(domains.items);

    setenv("OPENPOP_CALIBRATION", path, 1);
    policy_calibration_startup();
    unlink(path);
    CHECK_EQUAL(job_current->fault_cost_ns, 123456);
    CHECK_EQUAL(policy_calibrated_break_even_ns(), 654321);
    CHECK_EQUAL(policy_speeds()->source, POLICY_SPEEDS_STORED);
    for (unsigned d = 0; d < FAKE_DOMAINS; d++)
        CHECK(policy_speeds()->of_domain[d] == calibration.speeds[d] / 8);
    CHECK(!getenv("OPENPOP_CALIBRATION"));

    /* Only one machine spins by the clock. With no time for that, a few bursts are all. */
    job_current = NULL;
    unsigned steps = 0;
    for (struct sync_spin spin = {0}; sync_spin_step(&spin);)
        CHECK(++steps < 5000);
    return 0;
}
