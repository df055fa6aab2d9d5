/* `openpop doctor`. For the main thread. */
#ifndef OPENPOP_DOCTOR_DOCTOR_H
#define OPENPOP_DOCTOR_DOCTOR_H

int doctor_main(char **argv);

#endif
