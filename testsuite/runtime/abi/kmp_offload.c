/* Built for offload to the host's own architecture, so libomptarget runs the target regions. */
#include <omp.h>
#include <sched.h>
#include <stdio.h>

#include "support/check.h"

#define COUNT 100

static void chain(void)
{
    int values[COUNT] = {0};
    for (int round = 0; round < 20; round++) {
#pragma omp target teams distribute parallel for nowait map(values) depend(inout : values) num_teams(2)
        for (int i = 0; i < COUNT; i++)
            values[i] = 2 * values[i] + round % 2;
    }
#pragma omp taskwait
    CHECK_EQUAL(values[COUNT - 1], 0x55555);
}

/* The device shares our address space, so the region can wait for the thread that began it. */
static void goes_on_meanwhile(void)
{
    volatile int flag = 0;
    unsigned long address = (unsigned long)&flag;
#pragma omp target nowait
    while (!*(volatile int *)address)
        sched_yield();
    flag = 1;
#pragma omp taskwait
}

int main(void)
{
    int device = omp_get_num_devices() - 1;
    int on_host = 1, sent = 7, back = 0;
    printf("%d devices, the host is %d and %d\n", device + 1, omp_get_initial_device(), omp_get_device_num());
#pragma omp target map(from : on_host) device(device)
    on_host = omp_is_initial_device();
    CHECK(!on_host);
    int *remote = omp_target_alloc(sizeof sent, device);
    CHECK_EQUAL(omp_target_memcpy(remote, &sent, sizeof sent, 0, 0, device, omp_get_initial_device()), 0);
#pragma omp target is_device_ptr(remote) map(from : back) device(device)
    back = *remote;
    CHECK_EQUAL(back, sent);
    omp_target_free(remote, device);
    chain();
#pragma omp parallel num_threads(3)
    chain();
    goes_on_meanwhile();
    return 0;
}
