/* The device information routines. */
#include "runtime/abi/device.h"
#include "runtime/abi/omp/fortran_text.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/team/initial.h"

#include <string.h>

static const char host_uid[] = "OMP_INITIAL_DEVICE";

ABI_GETTER(int, omp_get_num_devices)
{
    return abi_device_count();
}

ABI_GETTER(int, omp_get_initial_device)
{
    return abi_device_count();
}

ABI_GETTER(int, omp_get_device_num)
{
    return abi_device_count();
}

ABI_GETTER(int, omp_is_initial_device)
{
    return true;
}

ABI_GETTER(int, omp_get_default_device)
{
    return team_icvs(team_self())->default_device;
}

ABI_SETTER(omp_set_default_device, device)
{
    if (device != ABI_DEFAULT_DEVICE)
        team_icvs(team_self())->default_device = device;
}

static int device_of(const char *uid, size_t length)
{
    return length == strlen(host_uid) && memcmp(uid, host_uid, length) == 0 ? ABI_INITIAL_DEVICE
                                                                            : ABI_INVALID_DEVICE;
}

ABI_ROUTINE(int, omp_get_device_from_uid, const char *uid)
{
    return uid ? device_of(uid, strlen(uid)) : ABI_INVALID_DEVICE;
}

ABI_ROUTINE(int, omp_get_device_from_uid_, const char *uid, size_t length)
{
    return device_of(uid, length);
}

static const char *uid_of(int device)
{
    return abi_device_names_host(device) ? host_uid : NULL;
}

ABI_ROUTINE(const char *, omp_get_uid_from_device, int device)
{
    return uid_of(device);
}

/* Fortran passes the device by value. */
ABI_ROUTINE(void, omp_get_uid_from_device_, const char **uid, size_t *length, int32_t device)
{
    abi_return_text(uid, length, uid_of(device));
}

ABI_ROUTINE(void, omp_get_uid_from_device_8_, const char **uid, size_t *length, int64_t device)
{
    abi_return_text(uid, length, uid_of(abi_narrow(device)));
}
