/* The `polyad` program: its arguments. */
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "commands.h"

static const char USAGE[] =
    "Usage:\n"
    "  polyad generate BUNDLE PROMPT --out FILE.png [--seed N] [--variety V]\n"
    "  polyad check BUNDLE                     JSON; exit status 1 if the references are not reproduced\n"
    "  polyad latency BUNDLE [--seconds S]     JSON for edge-bench report\n"
    "  polyad pictures BUNDLE CAPTIONS.json --out FOLDER [--samples N] [--seed N] [--variety V]\n"
    "                                          for edge-bench quality --images; the captions are a reference's\n"
    "V, from 0 to 1, scales the noise. By default it is the bundle's for generate, and 1 for pictures.\n"
    "Each also takes --threads N, --provider NAME and, for TensorRT, --engine-cache FOLDER.\n";

static const struct {
    const char *name;
    command *run;
    bool draws; /* it takes a second argument and --out */
} COMMANDS[] = {{"generate", draw_one, true},
                {"pictures", draw_captions, true},
                {"check", report_check, false},
                {"latency", report_latency, false}};

static const struct option OPTIONS[] = {
    {"out", required_argument, NULL, 'o'},
    {"seed", required_argument, NULL, 's'},
    {"variety", required_argument, NULL, 'v'},
    {"samples", required_argument, NULL, 'n'},
    {"seconds", required_argument, NULL, 'd'},
    {"threads", required_argument, NULL, 't'},
    {"provider", required_argument, NULL, 'p'},
    {"engine-cache", required_argument, NULL, 'c'},
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

bool refuse(polyad_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

static double number(const char *option, double least, double most, bool whole) {
    char *end;
    double value = strtod(optarg, &end);
    if (end > optarg && !*end && least <= value && value <= most && (!whole || value == floor(value))) return value;
    fprintf(stderr, "Error: --%s takes a %snumber from %.10g to %.10g, not '%s'.\n", option, whole ? "whole " : "",
            least, most, optarg);
    exit(2);
}

static request read_options(int count, char **arguments) {
    request request = {.seconds = 2, .variety = NAN};
    for (int option; (option = getopt_long(count, arguments, "h", OPTIONS, NULL)) != -1;) {
        switch (option) {
            case 'o': request.out = optarg; break;
            case 's': request.seed = (uint32_t)number("seed", 0, UINT32_MAX, true); break;
            case 'v': request.variety = number("variety", 0, 1, false); break;
            case 'n': request.samples = (size_t)number("samples", 1, 200000, true); break;
            case 'd': request.seconds = number("seconds", 0.01, 600, false); break;
            case 't': request.options.threads = (int)number("threads", 1, 256, true); break;
            case 'p': request.options.provider = optarg; break;
            case 'c': request.options.engine_cache = optarg; break;
            case 'j': break; /* as in the Python commands; reports are always JSON */
            default: fputs(USAGE, option == 'h' ? stdout : stderr), exit(option == 'h' ? 0 : 2);
        }
    }
    return request;
}

static bool load_and_run(command *run, request *request, polyad_error *error) {
    polyad_generator *generator;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (polyad_load(request->bundle, &request->options, &generator, error)) return false;
    clock_gettime(CLOCK_MONOTONIC, &end);
    request->load_ms = (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6;
    bool succeeded = run(generator, request, error);
    polyad_free(generator);
    return succeeded;
}

int main(int count, char **arguments) {
    request request = read_options(count, arguments);
    char **words = arguments + optind;
    for (size_t index = 0; index < sizeof COMMANDS / sizeof *COMMANDS; index++) {
        bool draws = COMMANDS[index].draws;
        if (count - optind != 2 + draws || strcmp(words[0], COMMANDS[index].name) || draws != !!request.out) continue;
        /* A report matches results by this path, which Python writes with no slash at the end. */
        for (size_t end = strlen(words[1]); end > 1 && words[1][end - 1] == '/';) words[1][--end] = 0;
        request.bundle = words[1], request.argument = words[2];
        polyad_error error;
        if (load_and_run(COMMANDS[index].run, &request, &error)) return 0;
        fprintf(stderr, "Error: %s\n", error.message);
        return 1;
    }
    fputs(USAGE, stderr);
    return 2;
}
