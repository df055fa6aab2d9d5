#include "runtime/abi/device.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "common/base/message.h"
#include "runtime/settings/loaded.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"

static atomic_int images;
static atomic_bool warned;

static void *offload_library(void)
{
    static _Atomic(void *) library;
    static _Atomic unsigned long long missed_at;
    if (atomic_load(&library))
        return library;
    unsigned long long loads = settings_loads();
    if (atomic_load(&missed_at) == loads)
        return NULL;
    /* By its path, because it may not be in the global scope. */
    char *path = settings_loaded_path("libomptarget.so");
    if (path)
        atomic_store(&library, dlopen(path, RTLD_LAZY | RTLD_NOLOAD));
    else
        atomic_store(&missed_at, loads);
    free(path);
    return library;
}

void *abi_device_offload_routine(const char *name)
{
    void *library = offload_library();
    return library ? dlvsym(library, name, "VERS1.0") : NULL;
}

int abi_device_count(void)
{
    int (*count)(void) = abi_device_offload_routine("omp_get_num_devices");
    return count ? count() : 0;
}

static int resolve(int device)
{
    return device == ABI_DEFAULT_DEVICE ? team_icvs(team_self())->default_device : device;
}

bool abi_device_names_host(int device)
{
    device = resolve(device);
    return device == ABI_HOST_DEVICE || device == ABI_INITIAL_DEVICE || device == abi_device_count();
}

bool abi_device_check(int device)
{
    if (abi_device_names_host(device))
        return true;
    if (settings_get()->target_offload == SETTINGS_OFFLOAD_MANDATORY)
        base_fatal(
            "OMP_TARGET_OFFLOAD is mandatory, but device %d does not exist: libopenpop has only the host, "
            "which is device 0",
            resolve(device));
    if (resolve(device) == ABI_INVALID_DEVICE)
        base_fatal("the device is omp_invalid_device (%d); the only valid one is the host, device 0",
                   ABI_INVALID_DEVICE);
    return false;
}

void abi_device_count_images(int change)
{
    atomic_fetch_add(&images, change);
}

void abi_device_note_host_run(void)
{
    if (atomic_load(&images) <= 0 || atomic_load(&warned) ||
        settings_get()->target_offload == SETTINGS_OFFLOAD_DISABLED)
        return;
    if (!atomic_exchange(&warned, true))
        base_warn(
            "this program carries code for an accelerator, but libopenpop runs all regions on the host; "
            "OMP_TARGET_OFFLOAD=disabled silences this warning");
}
