#ifndef POLYAD_COMMANDS_H
#define POLYAD_COMMANDS_H

#include "polyad.h"

typedef struct {
    const char *bundle, *argument, *out;
    polyad_options options;
    uint32_t seed;
    size_t samples;
    double seconds, load_ms;
    double variety; /* NaN if it was not given */
} request;

/* Each returns whether it succeeded, and otherwise says why in `error`. */
typedef bool command(const polyad_generator *generator, const request *request, polyad_error *error);
command draw_one, draw_captions, report_check, report_latency;

__attribute__((format(printf, 2, 3))) bool refuse(polyad_error *error, const char *format, ...);

#endif
