/* libomp.so.5 has no code. It takes that SONAME, so that LLVM's runtime is not loaded, and depends on ours,
 * which defines every symbol itself: with only that preloaded, LLVM's is loaded but never called. */
#include "common/base/compiler.h"

/* Without any symbol, the library would have no table of versions. */
BASE_EXPORT const char openpop_private_libomp = 0;
