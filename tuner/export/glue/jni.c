/* The methods of Native.java. Text goes both ways as bytes that end in 0, since JNI's own strings
 * are not UTF-8. */

#include <errno.h>
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#include "agent/runtime/driver/model.h"
#include "tuner/export/glue/library.h"
#include "tuner/export/glue/library_tables.h"

typedef struct {
  tiletune_context* context;
  tiletune_pool* pool;
  int threads;
  /* For each input, and then each output. */
  void** addresses;
} Session;

static Session* SessionAt(jlong handle) { return (Session*)(intptr_t)handle; }

static const tiletune_tensor* TensorOf(jlong handle, jint index) {
  const tiletune_context* context = SessionAt(handle)->context;
  const int inputs = tiletune_model_inputs(context->model);
  return index < inputs ? tiletune_context_input(context, index)
                        : tiletune_context_output(context, index - inputs);
}

static jbyteArray ToJava(JNIEnv* env, const char* text) {
  const jsize length = (jsize)strlen(text);
  jbyteArray bytes = (*env)->NewByteArray(env, length);
  if (bytes != NULL) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte*)text);
  return bytes;
}

static void JNICALL CloseSession(JNIEnv* env, jclass type, jlong handle) {
  (void)env, (void)type;
  Session* session = SessionAt(handle);
  tiletune_context_destroy(session->context);
  tiletune_pool_destroy(session->pool);
  free(session->addresses);
  free(session);
}

static jlong OpenSession(const tiletune_model* model, int threads) {
  Session* session = NULL;
  if (!TT_ALLOCATE(session, 1)) return 0;
  session->threads = threads > 0 ? threads : tiletune_model_threads(model);
  session->pool = tiletune_pool_create(session->threads, NULL);
  if (session->pool == NULL)
    TtFail(kTtDeviceFault, "cannot start %d threads: %s", session->threads, strerror(errno));
  const int tensors = tiletune_model_inputs(model) + tiletune_model_outputs(model);
  if (session->pool != NULL && TT_ALLOCATE(session->addresses, tensors))
    session->context = tiletune_context_create(model);
  if (session->context != NULL) return (intptr_t)session;
  CloseSession(NULL, NULL, (intptr_t)session);
  return 0;
}

static const char* TextIn(JNIEnv* env, jobject buffer) {
  return buffer == NULL ? NULL : (*env)->GetDirectBufferAddress(env, buffer);
}

static jlong JNICALL LoadSession(JNIEnv* env, jclass type, jobject weights, jobject path,
                                 jobject device, jobject cache_folder, jint threads) {
  (void)type;
  const tiletune_options options = {
      .device = TextIn(env, device),
      .cache_folder = TextIn(env, cache_folder),
      .weights_path = TextIn(env, path),
      .weights = TextIn(env, weights),
      .weights_bytes = weights == NULL ? 0 : (size_t)(*env)->GetDirectBufferCapacity(env, weights)};
  tiletune_model* model = tiletune_load(&options);
  if (model == NULL) return 0;
  /* Or there would be two arenas at once. */
  tiletune_context_destroy(model->own);
  model->own = NULL;
  const jlong session = OpenSession(model, threads);
  tiletune_model_close(model);
  return session;
}

static jlong JNICALL ShareSession(JNIEnv* env, jclass type, jlong handle) {
  (void)env, (void)type;
  return OpenSession(SessionAt(handle)->context->model, SessionAt(handle)->threads);
}

static jint JNICALL CountTensors(JNIEnv* env, jclass type, jlong handle, jboolean outputs) {
  (void)env, (void)type;
  const tiletune_model* model = SessionAt(handle)->context->model;
  return outputs ? tiletune_model_outputs(model) : tiletune_model_inputs(model);
}

static jbyteArray JNICALL DescribeModel(JNIEnv* env, jclass type, jlong handle, jint field) {
  (void)type;
  const tiletune_model* model = SessionAt(handle)->context->model;
  const char* fields[] = {tiletune_model_device(model), tiletune_model_fallback_reason(model),
                          tiletune_model_description(model)};
  return ToJava(env, fields[field]);
}

static jbyteArray JNICALL DescribeTensor(JNIEnv* env, jclass type, jlong handle, jint index,
                                         jint field) {
  (void)type;
  const tiletune_tensor* tensor = TensorOf(handle, index);
  const char* fields[] = {tensor->name, tensor->type, tensor->description};
  return ToJava(env, fields[field]);
}

static jlongArray JNICALL GetShape(JNIEnv* env, jclass type, jlong handle, jint index) {
  (void)type;
  const tiletune_tensor* tensor = TensorOf(handle, index);
  jlongArray shape = (*env)->NewLongArray(env, tensor->rank);
  if (shape != NULL)
    (*env)->SetLongArrayRegion(env, shape, 0, tensor->rank, (const jlong*)tensor->shape);
  return shape;
}

/* The extents of all the inputs lie end to end. */
static jboolean JNICALL SetAllShapes(JNIEnv* env, jclass type, jlong handle, jlongArray extents) {
  (void)type;
  Session* session = SessionAt(handle);
  jlong* all = (*env)->GetLongArrayElements(env, extents, NULL);
  if (all == NULL) return false;
  jlong* next = all;
  for (int i = 0; i < tiletune_model_inputs(session->context->model); ++i) {
    session->addresses[i] = next;
    next += TensorOf(handle, i)->rank;
  }
  const int status =
      tiletune_context_set_shapes(session->context, (const int64_t* const*)session->addresses);
  (*env)->ReleaseLongArrayElements(env, extents, all, JNI_ABORT);
  return status == 0;
}

static jboolean JNICALL RunSession(JNIEnv* env, jclass type, jlong handle, jobjectArray buffers) {
  (void)type;
  Session* session = SessionAt(handle);
  for (jsize i = 0; i < (*env)->GetArrayLength(env, buffers); ++i) {
    jobject buffer = (*env)->GetObjectArrayElement(env, buffers, i);
    session->addresses[i] = (*env)->GetDirectBufferAddress(env, buffer);
    (*env)->DeleteLocalRef(env, buffer);
  }
  void** outputs = session->addresses + tiletune_model_inputs(session->context->model);
  return tiletune_context_run(session->context, (const void* const*)session->addresses, outputs,
                              session->pool) == 0;
}

static jboolean JNICALL TruncateState(JNIEnv* env, jclass type, jlong handle, jlong length) {
  (void)env, (void)type;
  return tiletune_context_truncate(SessionAt(handle)->context, length) == 0;
}

static jboolean JNICALL LimitLoops(JNIEnv* env, jclass type, jlong handle, jdouble seconds) {
  (void)env, (void)type;
  return tiletune_context_limit_time(SessionAt(handle)->context, seconds) == 0;
}

static jbyteArray JNICALL GetError(JNIEnv* env, jclass type) {
  (void)type;
  return ToJava(env, tiletune_error());
}

static jboolean JNICALL IsInputError(JNIEnv* env, jclass type) {
  (void)env, (void)type;
  return (jboolean)tiletune_error_is_input();
}

#define BUFFER "Ljava/nio/ByteBuffer;"

jint JNI_OnLoad(JavaVM* vm, void* reserved) {
  (void)reserved;
  static const JNINativeMethod kMethods[] = {
      {"load", "(" BUFFER BUFFER BUFFER BUFFER "I)J", (void*)LoadSession},
      {"share", "(J)J", (void*)ShareSession},
      {"close", "(J)V", (void*)CloseSession},
      {"count", "(JZ)I", (void*)CountTensors},
      {"describeModel", "(JI)[B", (void*)DescribeModel},
      {"describeTensor", "(JII)[B", (void*)DescribeTensor},
      {"shape", "(JI)[J", (void*)GetShape},
      {"setShapes", "(J[J)Z", (void*)SetAllShapes},
      {"run", "(J[" BUFFER ")Z", (void*)RunSession},
      {"truncate", "(JJ)Z", (void*)TruncateState},
      {"limitTime", "(JD)Z", (void*)LimitLoops},
      {"error", "()[B", (void*)GetError},
      {"errorIsInput", "()Z", (void*)IsInputError},
  };
  JNIEnv* env = NULL;
  if ((*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  jclass natives = (*env)->FindClass(env, kTable.java_class);
  const jint count = sizeof kMethods / sizeof *kMethods;
  if (natives == NULL || (*env)->RegisterNatives(env, natives, kMethods, count) != JNI_OK)
    return JNI_ERR;
  return JNI_VERSION_1_6;
}
