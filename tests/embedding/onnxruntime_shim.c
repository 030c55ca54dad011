/* Preloaded over the real ONNX Runtime. It reports the version in SHIM_VERSION, and its TensorRT provider only saves
 * the graph that the real one would be given, as given.onnx. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <onnxruntime_c_api.h>

static const OrtApiBase *real;
static OrtApi api;

static OrtStatus *create(OrtTensorRTProviderOptionsV2 **options) {
    *options = NULL;
    return NULL;
}

static OrtStatus *update(OrtTensorRTProviderOptionsV2 *options, const char *const *keys, const char *const *values,
                         size_t count) {
    return NULL;
}

static void release(OrtTensorRTProviderOptionsV2 *options) {}

static OrtStatus *append(OrtSessionOptions *settings, const OrtTensorRTProviderOptionsV2 *options) {
    return api.SetOptimizedModelFilePath(settings, "given.onnx");
}

static const OrtApi *get_api(uint32_t version) {
    api = *real->GetApi(version);
    api.CreateTensorRTProviderOptions = create;
    api.UpdateTensorRTProviderOptions = update;
    api.ReleaseTensorRTProviderOptions = release;
    api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = append;
    return &api;
}

static const char *get_version(void) { return getenv("SHIM_VERSION"); }

const OrtApiBase *OrtGetApiBase(void) {
    static const OrtApiBase base = {get_api, get_version};
    real = ((const OrtApiBase *(*)(void))dlsym(RTLD_NEXT, "OrtGetApiBase"))();
    return &base;
}
