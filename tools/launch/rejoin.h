/* `openpop rejoin`: what a process executes on its way from a wrapper to the next program
 * (supervisor/handover.h). For the main thread. */
#ifndef OPENPOP_LAUNCH_REJOIN_H
#define OPENPOP_LAUNCH_REJOIN_H

int launch_rejoin_main(char **argv);

#endif
