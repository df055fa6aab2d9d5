/* The tracked memory that stands in for private file mappings, and so must not read as zeros after
 * MADV_DONTNEED. At the origin, inside dsm_space_begin. */
#ifndef OPENPOP_CLUSTER_FILES_H
#define OPENPOP_CLUSTER_FILES_H

#include <stdbool.h>
#include <stdint.h>

struct cluster_file {
    uint64_t start, end;
    uint64_t view; /* a read-only mapping of the same part of the file; 0 if there is none */
};

/* Returns a view to be noted, or 0. */
uint64_t cluster_files_view(int descriptor, uint64_t offset, uint64_t size);
/* For a range that overlaps no other. */
void cluster_files_note(struct cluster_file file);
void cluster_files_forget(uint64_t start, uint64_t end);
/* Finds the lowest part of [start, end) that was a file's. */
bool cluster_files_find(uint64_t start, uint64_t end, struct cluster_file *part);

#endif
