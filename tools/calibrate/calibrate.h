/* `openpop calibrate`. For the main thread. */
#ifndef OPENPOP_CALIBRATE_CALIBRATE_H
#define OPENPOP_CALIBRATE_CALIBRATE_H

int calibrate_main(char **argv);

#endif
