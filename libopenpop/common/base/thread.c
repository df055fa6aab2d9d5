#include "common/base/thread.h"

#include <errno.h>
#include <link.h>

static size_t tls_size;

/* A module from dlopen has no block in a thread that has not used it, and none in any stack. */
static int add_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (unsigned i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            tls_size += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

static void measure(void)
{
    dl_iterate_phdr(add_module, NULL);
    tls_size -= tls_size % BASE_TLS_UNIT;
}

size_t base_thread_tls_size(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure);
    return tls_size;
}

int base_thread_create(pthread_t *thread, size_t stack_size, void *(*function)(void *), void *argument)
{
    if (__builtin_add_overflow(stack_size, base_thread_tls_size(), &stack_size))
        return ENOMEM;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setstacksize(&attributes, stack_size);
    if (error == 0)
        error = pthread_create(thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return error;
}
