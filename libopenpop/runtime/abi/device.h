/* Device numbers, for every front. The host is the only device, unless LLVM's libomptarget is loaded, which
 * runs clang's target regions itself. Any thread. */
#ifndef OPENPOP_ABI_DEVICE_H
#define OPENPOP_ABI_DEVICE_H

#include <stdbool.h>

enum abi_device {
    ABI_HOST_DEVICE = 0,
    ABI_INITIAL_DEVICE = -1, /* the host too */
    ABI_INVALID_DEVICE = -4,
    ABI_DEFAULT_DEVICE = -5,
};

/* libomptarget's routine of that name, or NULL. */
void *abi_device_offload_routine(const char *name);
/* The number of other devices, which is also the host's number. */
int abi_device_count(void);

bool abi_device_names_host(int device);
/* The same, before work runs on the device. Ends the process for omp_invalid_device, and for any device but
 * the host under OMP_TARGET_OFFLOAD=mandatory. */
bool abi_device_check(int device);

/* Counts the images of code for other devices that are loaded; `change` is 1 or -1. */
void abi_device_count_images(int change);
/* A region that could have been offloaded is about to run. Warns once if there is such an image. */
void abi_device_note_host_run(void);

#endif
