/* OpenACC on the host, beside OpenMP. An argument names a case that needs its own process. */
#include "runtime/abi/newer.h"
#include "support/check.h"

#include <acc_prof.h>
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

NEWER(void, GOACC_parallel, int, void (*)(void *), size_t, void **, size_t *, unsigned short *, int, int, int,
      int, int, ...);
NEWER(void, GOACC_enter_exit_data, int, size_t, void **, size_t *, unsigned short *, int, int, ...);
NEWER(int, GOACC_get_num_threads, void);
NEWER(int, GOACC_get_thread_num, void);

#define EACH(name, ...)                                                                                      \
    for (const char *const *name = (const char *const[]){__VA_ARGS__, NULL}; *name; name++)

static void *routine(const char *prefix, const char *name, const char *suffix)
{
    char symbol[80];
    (void)snprintf(symbol, sizeof symbol, "%s%s%s", prefix, name, suffix);
    void *address = dlsym(RTLD_DEFAULT, symbol);
    check_equal(address != NULL, 1, symbol, __FILE__, __LINE__);
    return address;
}

static void increment(void *addresses)
{
    ++**(int **)addresses;
}

static void check_constructs(void)
{
    int values[100];
#pragma acc declare create(values)
    int sum = 0;
#pragma omp parallel for
    for (int i = 0; i < 100; i++)
        values[i] = i;
#pragma acc enter data copyin(sum)
#pragma acc update device(values)
#pragma acc data copy(sum)
    {
#pragma acc parallel loop reduction(+ : sum) async(1)
        for (int i = 0; i < 100; i++)
            sum += values[i] * acc_on_device(acc_device_host);
#pragma acc wait(1)
    }
#pragma acc exit data copyout(sum)
    CHECK_EQUAL(sum, 4950);

    void *addresses[] = {&sum};
    size_t sizes[] = {sizeof sum};
    unsigned short kinds[] = {1};
    newer_GOACC_enter_exit_data(-1, 1, addresses, sizes, kinds, acc_async_sync, 0);
    newer_GOACC_parallel(-1, increment, 1, addresses, sizes, kinds, 1, 1, 1, acc_async_sync, 0);
    CHECK_EQUAL(sum, 4951);
    CHECK_EQUAL(newer_GOACC_get_num_threads(), 1);
    CHECK_EQUAL(newer_GOACC_get_thread_num(), 0);
}

static void check_devices(void)
{
    acc_set_device_type(acc_device_host);
    acc_set_device_num(0, acc_device_host);
    CHECK_EQUAL(acc_get_device_type(), acc_device_host);
    CHECK_EQUAL(acc_get_device_num(acc_device_default), 0);
    CHECK_EQUAL(acc_get_num_devices(acc_device_host), 1);
    CHECK_EQUAL(acc_get_num_devices(acc_device_not_host), 0);
    int (*on_device)(int) = routine("acc_", "on_device", "");
    CHECK(on_device(acc_device_host) && !on_device(acc_device_not_host));
    CHECK_EQUAL(acc_get_property(0, acc_device_host, acc_property_memory), 0);
    CHECK_EQUAL(strcmp(acc_get_property_string(0, acc_device_host, acc_property_vendor), "GNU"), 0);
    CHECK(!acc_get_property_string(0, acc_device_host, acc_property_memory));
    CHECK(!acc_get_current_cuda_device() && !acc_get_current_cuda_context() && !acc_get_cuda_stream(1));
    CHECK_EQUAL(acc_set_cuda_stream(1, NULL), 0);
    CHECK(!acc_prof_lookup("acc_prof_register"));
}

/* gfortran's descriptor of a scalar. */
struct descriptor {
    void *elements;
    size_t offset, element_size, version_rank_and_type, span;
};

static void call_fortran_forms(const char *name, char *text)
{
    const int queue = 1;
    struct descriptor array = {text, 0, 4, 0, 4};
    ((void (*)(void *, const int32_t *, const int *))routine("acc_", name, "_32_h_"))(text, &(int32_t){4},
                                                                                      &queue);
    ((void (*)(void *, const int64_t *, const int *))routine("acc_", name, "_64_h_"))(text, &(int64_t){4},
                                                                                      &queue);
    ((void (*)(void *, const int *))routine("acc_", name, "_array_h_"))(&array, &queue);
}

/* The data stays present, in its place and as it was. */
static void check_data(void)
{
    char text[] = "abcd";
    char *pointer = text;
    EACH(name, "copyin", "create", "deviceptr", "hostptr", "pcopyin", "pcreate", "present_or_copyin",
         "present_or_create")
    CHECK(((void *(*)(void *, size_t))routine("acc_", *name, ""))(text, 4) == text);
    EACH(name, "copyin", "create", "present_or_copyin", "present_or_create")
    call_fortran_forms(*name, text);
    EACH(name, "copyin_async", "copyout", "copyout_async", "copyout_finalize", "copyout_finalize_async",
         "create_async", "delete", "delete_async", "delete_finalize", "delete_finalize_async",
         "update_device", "update_device_async", "update_self", "update_self_async")
    {
        ((void (*)(void *, size_t, int))routine("acc_", *name, ""))(text, 4, 1);
        call_fortran_forms(*name, text);
    }
    EACH(name, "attach", "attach_async", "detach", "detach_async", "detach_finalize", "detach_finalize_async")
    ((void (*)(char **, int))routine("acc_", *name, ""))(&pointer, 1);
    acc_map_data(text, text, 4);
    acc_unmap_data(text);
    CHECK(pointer == text && strcmp(text, "abcd") == 0);
    CHECK(acc_is_present(text, 4) && !acc_is_present(text, 0) && !acc_is_present(NULL, 4));

    CHECK(!acc_malloc(0));
    char *block = acc_malloc(5);
    EACH(name, "device", "device_async", "from_device", "from_device_async", "to_device", "to_device_async")
    {
        text[0]++;
        ((void (*)(void *, void *, size_t, int))routine("acc_memcpy_", *name, ""))(block, text, 5, 1);
        CHECK_EQUAL(strcmp(block, text), 0);
    }
    acc_free(block);
}

static void check_queues(void)
{
    EACH(name, "async_wait", "async_wait_all", "wait", "wait_all", "wait_all_async", "wait_async")
    ((void (*)(int, int))routine("acc_", *name, ""))(1, 2);
    CHECK(acc_async_test(1) && acc_async_test_all());
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "type") == 0) {
        acc_init(acc_device_nvidia);
    } else if (strcmp(name, "number") == 0) {
        acc_set_device_num(3, acc_device_host);
    } else if (strcmp(name, "map") == 0) {
        acc_map_data(argv, argv + 1, 1);
    } else if (strcmp(name, "profile") == 0) {
        acc_register_library(acc_prof_register, acc_prof_unregister, acc_prof_lookup);
        acc_prof_register(acc_ev_create, NULL, acc_toggle);
        acc_prof_register(acc_ev_delete, NULL, acc_toggle);
        acc_prof_unregister(acc_ev_delete, NULL, acc_toggle);
    } else if (strncmp(name, "GOMP_PLUGIN_", strlen("GOMP_PLUGIN_")) == 0) {
        ((void (*)(void))routine("", name, ""))();
    } else {
        acc_init(acc_device_host);
        check_constructs();
        check_devices();
        check_data();
        check_queues();
        acc_shutdown(acc_device_host);
    }
    return EXIT_SUCCESS;
}
