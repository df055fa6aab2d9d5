/* The interoperability routines. The host has no foreign runtime, so every object is omp_interop_none
 * unless libomptarget made it. The Fortran forms take their arguments by value. */
#include "runtime/abi/device.h"
#include "runtime/abi/omp/fortran_text.h"
#include "runtime/abi/omp/routine.h"

enum return_code {
    NO_VALUE = 1,
    EMPTY = -1,
    OUT_OF_RANGE = -2
};

/* For the properties from -1 down. */
static const char *const property_names[] = {"fr_id",       "fr_name",        "vendor",
                                             "vendor_name", "device_num",     "platform",
                                             "device",      "device_context", "targetsync"};

/* For the return codes from NO_VALUE down. */
static const char *const code_descriptions[] = {
    "no meaningful value available",
    "successful",
    "provided interoperability object is equal to omp_interop_none",
    "property ID is out of range",
    "property type is integer; use omp_get_interop_int",
    "property type is pointer; use omp_get_interop_ptr",
    "property type is string; use omp_get_interop_str",
};

static const char *property_name(int property)
{
    size_t index = (size_t)(-1 - (int64_t)property);
    return index < BASE_COUNT(property_names) ? property_names[index] : NULL;
}

static const char *code_description(int code)
{
    size_t index = (size_t)(NO_VALUE - (int64_t)code);
    return index < BASE_COUNT(code_descriptions) ? code_descriptions[index] : NULL;
}

/* `routine` names the caller. */
static void *property_of(const char *routine, uintptr_t object, int property, int *code)
{
    void *(*ask)(uintptr_t, int, int *) = object ? abi_device_offload_routine(routine) : NULL;
    if (ask)
        return ask(object, property, code);
    if (code)
        *code = property_name(property) ? EMPTY : OUT_OF_RANGE;
    return NULL;
}

ABI_ROUTINE(int, omp_get_num_interop_properties, uintptr_t object)
{
    (void)object;
    return 0;
}

ABI_ROUTINE(intptr_t, omp_get_interop_int, uintptr_t object, int property, int *code)
{
    return (intptr_t)property_of(__func__, object, property, code);
}

ABI_ROUTINE(void *, omp_get_interop_ptr, uintptr_t object, int property, int *code)
{
    return property_of(__func__, object, property, code);
}

ABI_ROUTINE(const char *, omp_get_interop_str, uintptr_t object, int property, int *code)
{
    return property_of(__func__, object, property, code);
}

ABI_ROUTINE(void, omp_get_interop_str_, const char **text, size_t *length, uintptr_t object, int property,
            int *code)
{
    abi_return_text(text, length, omp_get_interop_str(object, property, code));
}

ABI_ROUTINE(const char *, omp_get_interop_type_desc, uintptr_t object, int property)
{
    return property_of(__func__, object, property, NULL);
}

ABI_ROUTINE(void, omp_get_interop_type_desc_, const char **text, size_t *length, uintptr_t object,
            int property)
{
    abi_return_text(text, length, omp_get_interop_type_desc(object, property));
}

ABI_ROUTINE(const char *, omp_get_interop_name, uintptr_t object, int property)
{
    (void)object;
    return property_name(property);
}

ABI_ROUTINE(void, omp_get_interop_name_, const char **text, size_t *length, uintptr_t object, int property)
{
    (void)object;
    abi_return_text(text, length, property_name(property));
}

ABI_ROUTINE(const char *, omp_get_interop_rc_desc, uintptr_t object, int code)
{
    (void)object;
    return code_description(code);
}

ABI_ROUTINE(void, omp_get_interop_rc_desc_, const char **text, size_t *length, uintptr_t object, int code)
{
    (void)object;
    abi_return_text(text, length, code_description(code));
}
