/* What the library's files share. Nothing here is exported. */
#ifndef POLYAD_INTERNAL_H
#define POLYAD_INTERNAL_H

#include <jansson.h>
#include <onnxruntime_c_api.h>

#include "polyad.h"

typedef struct {
    const char *name;
    unsigned char *content;
    size_t size;
} bundle_file;

typedef struct {
    const char *prompt, *picture;
    uint32_t seed;
    json_t *tokens, *noise;
} reference;

typedef struct {
    char *folder;
    json_t *manifest, *vocabulary, *reference_list; /* these own every string below */
    json_t *word_ids;
    const char *model, *model_checksum;
    bundle_file *files;
    reference *references;
    size_t file_count, reference_count;
} bundle;

typedef struct {
    const OrtApi *api;
    OrtEnv *environment;
    OrtSession *session;
    OrtMemoryInfo *memory;
} session;

struct polyad_generator {
    polyad_info info;
    bundle bundle;
    session session;
};

__attribute__((format(printf, 3, 4))) polyad_status polyad_fail(polyad_error *error, polyad_status status,
                                                                const char *format, ...);
polyad_status polyad_out_of_memory(polyad_error *error);
polyad_status polyad_damaged(const bundle *bundle, const char *what, const char *cause, polyad_error *error);

/* After a failure too, whatever was opened must be closed. */
polyad_status polyad_open_bundle(const char *folder, bundle *bundle, polyad_info *info, polyad_error *error);
polyad_status polyad_find_file(const bundle *bundle, const char *name, bundle_file **file, polyad_error *error);
void polyad_close_bundle(bundle *bundle);

polyad_status polyad_open_session(polyad_generator *generator, const polyad_options *options, polyad_error *error);
polyad_status polyad_run(const polyad_generator *generator, int32_t *tokens, float *noise, uint8_t *pixels,
                         polyad_error *error);
void polyad_close_session(session *session);

/* Turns ONNX Runtime's status into ours, and releases it. True if it is a failure. */
bool polyad_ort_failed(const OrtApi *api, OrtStatus *outcome, polyad_status status, const char *step,
                       polyad_error *error);
polyad_status polyad_add_provider(polyad_generator *generator, const polyad_options *options,
                                  OrtSessionOptions *settings, polyad_error *error);
polyad_status polyad_count_share(polyad_generator *generator, polyad_error *error);

static inline bool polyad_is_variety(double value) { return value >= 0 && value <= 1; } /* false for NaN */
void polyad_scaled_noise(uint32_t seed, double variety, float *noise, size_t count);

/* Each word followed by a NUL, and one more NUL at the end. The caller frees it. */
polyad_status polyad_split_words(const char *prompt, char **words, polyad_error *error);

#endif
