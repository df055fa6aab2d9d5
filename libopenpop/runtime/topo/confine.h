/* Applies the settings to the affinity mask of the thread that reads them. Only that thread may call these,
 * or the child of a fork. */
#ifndef OPENPOP_TOPO_CONFINE_H
#define OPENPOP_TOPO_CONFINE_H

/* Saves the mask while the program is being loaded. The first call counts, or in a job the last. Calls no
 * malloc. */
void topo_confine_note_mask(void);
/* Restores the saved mask. */
void topo_confine_restore_mask(void);

/* Applies KMP_HW_SUBSET and norespect to the caller's mask, and records that as the process's. */
void topo_confine(void);
/* Binds the caller to the first place, if there are places. */
void topo_confine_to_first_place(void);
/* Gives the caller the mask that topo_confine found, if it has changed it. */
void topo_confine_undo(void);

#endif
