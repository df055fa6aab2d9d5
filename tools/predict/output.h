/* The three forms of a prediction. Each is a base_file_printer for a struct predict_prediction. */
#ifndef OPENPOP_PREDICT_OUTPUT_H
#define OPENPOP_PREDICT_OUTPUT_H

#include <stdio.h>

void predict_output_text(FILE *out, const void *subject);
void predict_output_json(FILE *out, const void *subject);
void predict_output_page(FILE *out, const void *subject);

#endif
