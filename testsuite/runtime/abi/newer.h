/* Declares an entry point that the libgomp at build time may lack, or that omp.h declares in some versions
 * only. Call it as newer_NAME. It is bound at run time, to the preloaded runtime. */
#ifndef OPENPOP_ABI_NEWER_H
#define OPENPOP_ABI_NEWER_H

#define NEWER(type, name, ...) extern type newer_##name(__VA_ARGS__) __asm__(#name) __attribute__((weak))

#endif
