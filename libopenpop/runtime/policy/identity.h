/* Names for code that stay the same from one run to the next, and change when it is rebuilt. Any thread. */
#ifndef OPENPOP_POLICY_IDENTITY_H
#define OPENPOP_POLICY_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

#define POLICY_IDENTITY_SIZE 96

/* A module is named by its build ID, or else by the size and time of its file. False if it has neither. */
bool policy_identify_program(char identity[POLICY_IDENTITY_SIZE]);
/* The same for the module that holds `address`. */
bool policy_identify(const void *address, char identity[POLICY_IDENTITY_SIZE], uint64_t *offset);
/* The reverse. NULL if no such module is loaded. */
const void *policy_locate(const char *identity, uint64_t offset);

#endif
