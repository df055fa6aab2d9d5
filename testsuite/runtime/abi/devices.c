/* The routines for devices, their memory and interoperability, with the host as the only device. */
#include "runtime/abi/newer.h"
#include "support/check.h"

#include <errno.h>
#include <limits.h>
#include <omp.h>
#include <stdint.h>
#include <string.h>

NEWER(int, omp_target_is_accessible, const void *, size_t, int);
NEWER(void *, omp_get_mapped_ptr, const void *, int);
NEWER(void *, omp_target_memset, void *, int, size_t, int);
NEWER(void *, omp_target_memset_async, void *, int, size_t, int, int, omp_depend_t *);
NEWER(int, omp_target_memcpy_async, void *, const void *, size_t, size_t, size_t, int, int, int,
      omp_depend_t *);
NEWER(int, omp_target_memcpy_rect_async, void *, const void *, size_t, int, const size_t *, const size_t *,
      const size_t *, const size_t *, const size_t *, int, int, int, omp_depend_t *);
NEWER(const char *, omp_get_uid_from_device, int);
NEWER(void, omp_get_uid_from_device_, const char **, size_t *, int32_t);
NEWER(void, omp_get_uid_from_device_8_, const char **, size_t *, int64_t);
NEWER(int, omp_get_device_from_uid, const char *);
NEWER(int, omp_get_device_from_uid_, const char *, size_t);
NEWER(void, GOMP_interop, int, int, uintptr_t **, const int *, const char **, int, uintptr_t *, int,
      uintptr_t **, unsigned, void **);
NEWER(int, omp_get_num_interop_properties, uintptr_t);
NEWER(intptr_t, omp_get_interop_int, uintptr_t, int, int *);
NEWER(void *, omp_get_interop_ptr, uintptr_t, int, int *);
NEWER(const char *, omp_get_interop_str, uintptr_t, int, int *);
NEWER(const char *, omp_get_interop_name, uintptr_t, int);
NEWER(const char *, omp_get_interop_type_desc, uintptr_t, int);
NEWER(const char *, omp_get_interop_rc_desc, uintptr_t, int);
NEWER(void, omp_get_interop_str_, const char **, size_t *, uintptr_t, int, int *);
NEWER(void, omp_get_interop_name_, const char **, size_t *, uintptr_t, int);
NEWER(void, omp_get_interop_type_desc_, const char **, size_t *, uintptr_t, int);
NEWER(void, omp_get_interop_rc_desc_, const char **, size_t *, uintptr_t, int);

#define SIZES(...) ((const size_t[]){__VA_ARGS__})

/* `wanted` may be NULL. */
#define CHECK_TEXT(found, wanted) CHECK(is_text(found, wanted))
#define CHECK_FORTRAN_TEXT(wanted, name, ...)                                                                \
    do {                                                                                                     \
        const char *text = "unset";                                                                          \
        size_t length = 99;                                                                                  \
        newer_##name(&text, &length, __VA_ARGS__);                                                           \
        CHECK_TEXT(text, wanted);                                                                            \
        CHECK_EQUAL(length, text ? strlen(text) : 0);                                                        \
    } while (0)

static int is_text(const char *found, const char *wanted)
{
    return found && wanted ? strcmp(found, wanted) == 0 : found == wanted;
}

static void check_numbers(void)
{
    CHECK_EQUAL(omp_get_num_devices(), 0);
    CHECK_EQUAL(omp_get_initial_device(), 0);
    CHECK_EQUAL(omp_get_device_num(), 0);
    CHECK_EQUAL(omp_is_initial_device(), 1);
    omp_set_default_device(3);
    omp_set_default_device(-5);
#pragma omp task if (0)
    omp_set_default_device(4);
    CHECK_EQUAL(omp_get_default_device(), 3);
    CHECK_EQUAL(omp_target_is_present("", -5), 0);
    omp_set_default_device(0);

    const char *uid = "OMP_INITIAL_DEVICE";
    CHECK_FORTRAN_TEXT(uid, omp_get_uid_from_device_, 0);
    CHECK_FORTRAN_TEXT(uid, omp_get_uid_from_device_8_, -1);
    CHECK_FORTRAN_TEXT(NULL, omp_get_uid_from_device_8_, 1);
    CHECK_EQUAL(newer_omp_get_device_from_uid(uid), -1);
    CHECK_EQUAL(newer_omp_get_device_from_uid("other"), -4);
    CHECK_EQUAL(newer_omp_get_device_from_uid(NULL), -4);
    CHECK_EQUAL(newer_omp_get_device_from_uid_("OMP_INITIAL_DEVICE...", strlen(uid)), -1);
    CHECK_EQUAL(newer_omp_get_device_from_uid_(uid, 3), -4);
}

static void check_memory(int device, int is_host)
{
    char text[] = "abcdef";
    CHECK_EQUAL(newer_omp_get_uid_from_device(device) != NULL, is_host);
    CHECK_EQUAL(omp_target_is_present(text, device), is_host);
    CHECK_EQUAL(newer_omp_target_is_accessible(text, 1, device), is_host);
    CHECK_EQUAL(newer_omp_target_is_accessible(text, 0, device), 0);
    CHECK(newer_omp_get_mapped_ptr(text, device) == (is_host ? text : NULL));
    CHECK_EQUAL(omp_target_associate_ptr(text, text + 1, 1, 0, device), EINVAL);
    CHECK_EQUAL(omp_target_disassociate_ptr(text, device), EINVAL);
    char *block = omp_target_alloc(8, device);
    CHECK_EQUAL(block != NULL, is_host);
    CHECK_EQUAL(omp_target_memcpy(block, text, 3, 1, 2, device, 0), is_host ? 0 : EINVAL);
    CHECK_EQUAL(omp_target_memcpy(text, block, 2, 0, 2, 0, device), is_host ? 0 : EINVAL);
    CHECK(newer_omp_target_memset(text + 4, 'x', 1, device) == text + 4);
    CHECK_TEXT(text, is_host ? "decdxf" : "abcdxf");
    omp_target_free(block, device);
}

static void check_rectangle(void)
{
    int from[3][4][5];
    int to[4][3][6] = {0};
    for (int i = 0; i < 60; i++)
        from[i / 20][i / 5 % 4][i % 5] = i;
    CHECK_EQUAL(omp_target_memcpy_rect(to, from, sizeof(int), 3, SIZES(2, 2, 3), SIZES(2, 1, 3),
                                       SIZES(1, 2, 0), SIZES(4, 3, 6), SIZES(3, 4, 5), 0, 0),
                0);
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 6; k++)
                CHECK_EQUAL(to[i][j][k], i >= 2 && j >= 1 && k >= 3 ? from[i - 1][j + 1][k - 3] : 0);
    CHECK_EQUAL(omp_target_memcpy_rect(to, from, SIZE_MAX / 2, 1, SIZES(8), SIZES(0), SIZES(0), SIZES(8),
                                       SIZES(8), 0, 0),
                EINVAL);
    CHECK_EQUAL(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, 0), INT_MAX);
    CHECK_EQUAL(
        newer_omp_target_memcpy_rect_async(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, NULL),
        INT_MAX);
}

/* None of the three may start before the event, and they run in order. */
static void check_async(void)
{
    char text[] = "abcdef";
#pragma omp parallel num_threads(2) shared(text)
#pragma omp single
    {
        omp_depend_t object;
        omp_event_handle_t event;
#pragma omp depobj(object) depend(inout : text)
#pragma omp task depend(out : text) detach(event)
        CHECK_TEXT(text, "abcdef");
        CHECK(newer_omp_target_memset_async(text, 'x', 1, 0, 1, &object) == text);
        CHECK_EQUAL(newer_omp_target_memcpy_async(text, text, 2, 2, 0, 0, 0, 1, &object), 0);
        CHECK_EQUAL(newer_omp_target_memcpy_async(text, text, 2, 2, 0, 1, 0, 1, &object), EINVAL);
        size_t counts[] = {1, 2}, to[] = {2, 0}, from[] = {1, 0}, extents[] = {3, 2};
        CHECK_EQUAL(newer_omp_target_memcpy_rect_async(text, text, 1, 2, counts, to, from, extents, extents,
                                                       0, 0, 1, &object),
                    0);
        CHECK_TEXT(text, "abcdef");
        omp_fulfill_event(event);
#pragma omp taskwait
        CHECK_TEXT(text, "xbxbxb");
    }
}

static void check_interop(void)
{
    uintptr_t object = 5;
    newer_GOMP_interop(-5, 1, (uintptr_t *[]){&object}, (const int[]){1}, NULL, 0, NULL, 0, NULL, 0, NULL);
    CHECK_EQUAL(object, 0);
    CHECK_EQUAL(newer_omp_get_num_interop_properties(object), 0);
    for (int property = -10; property <= 0; property++) {
        int codes[4] = {0};
        CHECK_EQUAL(newer_omp_get_interop_int(object, property, &codes[0]), 0);
        CHECK(newer_omp_get_interop_ptr(object, property, &codes[1]) == NULL);
        CHECK_TEXT(newer_omp_get_interop_str(object, property, &codes[2]), NULL);
        CHECK_FORTRAN_TEXT(NULL, omp_get_interop_str_, object, property, &codes[3]);
        for (int i = 0; i < 4; i++)
            CHECK_EQUAL(codes[i], property == -10 || property == 0 ? -2 : -1);
    }
    CHECK_TEXT(newer_omp_get_interop_name(object, -9), "targetsync");
    CHECK_TEXT(newer_omp_get_interop_name(object, 0), NULL);
    CHECK_FORTRAN_TEXT("fr_id", omp_get_interop_name_, object, -1);
    CHECK_TEXT(newer_omp_get_interop_type_desc(object, -1), NULL);
    CHECK_FORTRAN_TEXT(NULL, omp_get_interop_type_desc_, object, -1);
    CHECK_TEXT(newer_omp_get_interop_rc_desc(object, -2), "property ID is out of range");
    CHECK_TEXT(newer_omp_get_interop_rc_desc(object, -6), NULL);
    CHECK_FORTRAN_TEXT("successful", omp_get_interop_rc_desc_, object, 0);
    newer_GOMP_interop(-5, 0, NULL, NULL, NULL, 0, NULL, 1, (uintptr_t *[]){&object}, 0, NULL);
    CHECK_EQUAL(object, 0);
}

int main(void)
{
    check_numbers();
    check_memory(0, 1);
    check_memory(-1, 1);
    check_memory(-5, 1);
    check_memory(1, 0);
    check_memory(-2, 0);
    check_rectangle();
    check_async();
    check_interop();
    return EXIT_SUCCESS;
}
