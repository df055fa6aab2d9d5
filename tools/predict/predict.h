/* `openpop predict`. */
#ifndef OPENPOP_PREDICT_PREDICT_H
#define OPENPOP_PREDICT_PREDICT_H

int predict_main(char **argv);

#endif
