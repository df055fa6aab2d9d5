/* Shows a library one more environment variable for the length of a call, where it takes an option in no
 * other way. Unlike setenv this frees and rewrites nothing, so other threads may read the environment
 * meanwhile. One thread at a time. */
#ifndef OPENPOP_SETTINGS_OVERLAY_H
#define OPENPOP_SETTINGS_OVERLAY_H

/* `assignment` is a constant NAME=VALUE, and hides any other value of NAME. Returns the result of `call`. */
int settings_overlay(const char *assignment, int (*call)(void *), void *argument);

#endif
