/* What happens when the library is loaded. */
#include "base/span.h"

__attribute__((constructor)) static void abi_startup(void)
{
    base_span_find();
}
