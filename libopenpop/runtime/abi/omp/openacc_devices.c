/* OpenACC's device and profiling routines. The host is the only device. Fortran's forms end in _h_. */
#include "common/base/message.h"
#include "runtime/abi/omp/routine.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum device_type {
    CURRENT = -1,
    NONE,
    DEFAULT,
    HOST
};
enum property {
    NAME = 0x10001,
    VENDOR,
    DRIVER
};

/* Begins `int name(int type)`. */
#define TYPE_QUERY(name)                                                                                     \
    static int name##_body(int);                                                                             \
    ABI_ROUTINE(int, name, int type)                                                                         \
    {                                                                                                        \
        return name##_body(type);                                                                            \
    }                                                                                                        \
    ABI_ROUTINE(int, name##_h_, const int *type)                                                             \
    {                                                                                                        \
        return name##_body(*type);                                                                           \
    }                                                                                                        \
    static int name##_body(int type)

/* The host needs no setting up or shutting down. */
#define TYPE_CHECK(name)                                                                                     \
    ABI_ROUTINE(void, name, int type)                                                                        \
    {                                                                                                        \
        check_device(0, type);                                                                               \
    }                                                                                                        \
    ABI_ROUTINE(void, name##_h_, const int *type)                                                            \
    {                                                                                                        \
        check_device(0, *type);                                                                              \
    }

/* A negative number asks for the default device. */
static void check_device(int number, int type)
{
    if (type < CURRENT || type > HOST)
        base_fatal("OpenACC device type %d is not available: libopenpop has only acc_device_host", type);
    if (number > 0)
        base_fatal("OpenACC device %d does not exist: libopenpop has only the host, which is device 0",
                   number);
}

TYPE_CHECK(acc_init)
TYPE_CHECK(acc_shutdown)
TYPE_CHECK(acc_set_device_type)

TYPE_QUERY(acc_get_num_devices)
{
    return type == DEFAULT || type == HOST;
}

TYPE_QUERY(acc_on_device)
{
    return type == NONE || type == HOST;
}

TYPE_QUERY(acc_get_device_num)
{
    check_device(0, type);
    return 0;
}

ABI_ROUTINE(int, acc_get_device_type, void)
{
    return HOST;
}

ABI_ROUTINE(int, acc_get_device_type_h_, void)
{
    return HOST;
}

ABI_ROUTINE(void, acc_set_device_num, int number, int type)
{
    check_device(number, type);
}

ABI_ROUTINE(void, acc_set_device_num_h_, const int *number, const int *type)
{
    check_device(*number, *type);
}

/* The host has no numeric property. Fortran passes the arguments of these by value. */
ABI_ROUTINE(size_t, acc_get_property, int number, int type, int property)
{
    (void)property;
    check_device(number, type);
    return 0;
}

BASE_EXPORT __typeof__(acc_get_property) acc_get_property_h_ __attribute__((alias("acc_get_property")));

/* libgomp's answers, which programs may compare. */
static const char *property_text(int number, int type, int property)
{
    static const char *const texts[] = {"GOMP", "GNU", "1.0"};
    check_device(number, type);
    return property >= NAME && property <= DRIVER ? texts[property - NAME] : NULL;
}

ABI_ROUTINE(const char *, acc_get_property_string, int number, int type, int property)
{
    return property_text(number, type, property);
}

ABI_ROUTINE(void, acc_get_property_string_h_, int number, int type, int property, char *result, size_t length)
{
    const char *text = property_text(number, type, property);
    memset(result, ' ', length);
    if (text)
        memcpy(result, text, strnlen(text, length));
}

/* The routines below ignore their arguments, and so declare none. */
ABI_ROUTINE(void *, acc_get_cuda_stream, void)
{
    return NULL;
}

ABI_ROUTINE(void *, acc_get_current_cuda_context, void)
{
    return NULL;
}

ABI_ROUTINE(void *, acc_get_current_cuda_device, void)
{
    return NULL;
}

ABI_ROUTINE(int, acc_set_cuda_stream, void)
{
    return 0;
}

ABI_ROUTINE(void *, acc_prof_lookup, void)
{
    return NULL;
}

ABI_ROUTINE(void, acc_prof_register, void)
{
    static atomic_bool warned;
    if (!atomic_exchange(&warned, true))
        base_warn("acc_prof_register has no effect: libopenpop reports no OpenACC profiling events");
}

ABI_ROUTINE(void, acc_prof_unregister, void)
{
}

/* A profiling tool overrides this with its own definition. */
ABI_ROUTINE(void, acc_register_library, void)
{
}
