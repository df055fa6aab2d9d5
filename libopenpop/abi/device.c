#include "abi/device.h"

#include "base/message.h"
#include "settings/settings.h"
#include "team/team.h"

static atomic_int images;
static atomic_bool warned;

static int resolve(int device)
{
    return device == ABI_DEFAULT_DEVICE ? team_icvs(team_self())->default_device : device;
}

bool abi_device_names_host(int device)
{
    device = resolve(device);
    return device == ABI_HOST_DEVICE || device == ABI_INITIAL_DEVICE;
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
