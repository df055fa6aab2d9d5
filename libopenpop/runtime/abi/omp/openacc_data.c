/* OpenACC's data and queue routines. On the host all data is present at its own address, and all work is done
 * by the time a call returns. Each function declares only the first arguments, which it uses. Fortran's forms
 * end in _h_. */
#include "common/base/message.h"
#include "runtime/abi/omp/routine.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define SAME_AS(original, name) BASE_EXPORT __typeof__(original) name __attribute__((alias(#original)))

/* With a length of 32 bits, of 64 bits, and with a whole array. */
#define NOTHING_IN_FORTRAN(name)                                                                             \
    SAME_AS(do_nothing, name##_32_h_);                                                                       \
    SAME_AS(do_nothing, name##_64_h_);                                                                       \
    SAME_AS(do_nothing, name##_array_h_)

#define NOTHING_IN_EITHER(name)                                                                              \
    SAME_AS(do_nothing, name);                                                                               \
    NOTHING_IN_FORTRAN(name)

/* gfortran's array descriptor. */
struct array {
    void *elements;
    size_t offset;
    size_t element_size;
    int version;
    signed char rank;
    signed char type;
    short attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

static void do_nothing(void)
{
}

static int is_done(void)
{
    return true;
}

static void *same_address(void *address)
{
    return address;
}

static void copy(void *to, const void *from, size_t size)
{
    if (size)
        memmove(to, from, size);
}

SAME_AS(same_address, acc_copyin);
SAME_AS(same_address, acc_create);
SAME_AS(same_address, acc_deviceptr);
SAME_AS(same_address, acc_hostptr);
SAME_AS(same_address, acc_pcopyin);
SAME_AS(same_address, acc_pcreate);
SAME_AS(same_address, acc_present_or_copyin);
SAME_AS(same_address, acc_present_or_create);

NOTHING_IN_FORTRAN(acc_copyin);
NOTHING_IN_FORTRAN(acc_create);
NOTHING_IN_FORTRAN(acc_present_or_copyin);
NOTHING_IN_FORTRAN(acc_present_or_create);

NOTHING_IN_EITHER(acc_copyin_async);
NOTHING_IN_EITHER(acc_copyout);
NOTHING_IN_EITHER(acc_copyout_async);
NOTHING_IN_EITHER(acc_copyout_finalize);
NOTHING_IN_EITHER(acc_copyout_finalize_async);
NOTHING_IN_EITHER(acc_create_async);
NOTHING_IN_EITHER(acc_delete);
NOTHING_IN_EITHER(acc_delete_async);
NOTHING_IN_EITHER(acc_delete_finalize);
NOTHING_IN_EITHER(acc_delete_finalize_async);
NOTHING_IN_EITHER(acc_update_device);
NOTHING_IN_EITHER(acc_update_device_async);
NOTHING_IN_EITHER(acc_update_self);
NOTHING_IN_EITHER(acc_update_self_async);

SAME_AS(do_nothing, acc_attach);
SAME_AS(do_nothing, acc_attach_async);
SAME_AS(do_nothing, acc_detach);
SAME_AS(do_nothing, acc_detach_async);
SAME_AS(do_nothing, acc_detach_finalize);
SAME_AS(do_nothing, acc_detach_finalize_async);
SAME_AS(do_nothing, acc_unmap_data);

SAME_AS(copy, acc_memcpy_device);
SAME_AS(copy, acc_memcpy_device_async);
SAME_AS(copy, acc_memcpy_from_device);
SAME_AS(copy, acc_memcpy_from_device_async);
SAME_AS(copy, acc_memcpy_to_device);
SAME_AS(copy, acc_memcpy_to_device_async);

SAME_AS(do_nothing, acc_async_wait);
SAME_AS(do_nothing, acc_async_wait_all);
SAME_AS(do_nothing, acc_wait);
SAME_AS(do_nothing, acc_wait_h_);
SAME_AS(do_nothing, acc_wait_all);
SAME_AS(do_nothing, acc_wait_all_h_);
SAME_AS(do_nothing, acc_wait_all_async);
SAME_AS(do_nothing, acc_wait_all_async_h_);
SAME_AS(do_nothing, acc_wait_async);
SAME_AS(do_nothing, acc_wait_async_h_);

SAME_AS(is_done, acc_async_test);
SAME_AS(is_done, acc_async_test_h_);
SAME_AS(is_done, acc_async_test_all);
SAME_AS(is_done, acc_async_test_all_h_);

ABI_ROUTINE(void *, acc_malloc, size_t size)
{
    return size ? malloc(size) : NULL;
}

ABI_ROUTINE(void, acc_free, void *block)
{
    free(block);
}

ABI_ROUTINE(void, acc_map_data, void *address, void *device_address)
{
    if (address != device_address)
        base_fatal("acc_map_data cannot map %p to %p: on the host, data maps only to its own address",
                   address, device_address);
}

ABI_ROUTINE(int, acc_is_present, const void *address, size_t size)
{
    return address && size;
}

ABI_ROUTINE(int, acc_is_present_32_h_, const void *address, const int32_t *size)
{
    return address && *size;
}

ABI_ROUTINE(int, acc_is_present_64_h_, const void *address, const int64_t *size)
{
    return address && *size;
}

ABI_ROUTINE(int, acc_is_present_array_h_, const struct array *array)
{
    for (int i = 0; i < array->rank; i++)
        if (array->dimensions[i].upper < array->dimensions[i].lower)
            return false;
    return array->elements && array->element_size;
}
