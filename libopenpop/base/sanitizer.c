/* What AddressSanitizer asks of a program. */

/* A shared AddressSanitizer refuses to start behind a preload, lest that replace malloc. This library does
 * not. ASAN_OPTIONS overrides the answer, and so does a program's own definition. */
__attribute__((visibility("default"))) const char *base_asan_options(void) __asm__("__asan_default_options");

/* It is called before the sanitizer is ready. */
__attribute__((no_sanitize("address"))) const char *base_asan_options(void)
{
    return "verify_asan_link_order=0";
}
