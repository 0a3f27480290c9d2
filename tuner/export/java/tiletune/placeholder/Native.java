package tiletune.placeholder;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The native library, which jni.c implements. Tensors are numbered with the inputs first. */
final class Native {
  static final int DEVICE = 0;
  static final int FALLBACK_REASON = 1;
  static final int NAME = 0;
  static final int TYPE = 1;
  static final int DESCRIPTION = 2;

  static {
    System.loadLibrary("PLACEHOLDER");
  }

  private Native() {}

  static native long load(
      ByteBuffer weights, ByteBuffer path, ByteBuffer device, ByteBuffer cacheFolder, int threads);

  static native long share(long session);

  static native void close(long session);

  static native int count(long session, boolean outputs);

  static native byte[] describeModel(long session, int field);

  static native byte[] describeTensor(long session, int tensor, int field);

  static native long[] shape(long session, int tensor);

  static native boolean setShapes(long session, long[] extents);

  static native boolean run(long session, ByteBuffer[] buffers);

  static native boolean truncate(long session, long length);

  static native boolean limitTime(long session, double seconds);

  private static native byte[] error();

  private static native boolean errorIsInput();

  /** Throws the calling thread's latest failure, unless the call has succeeded. */
  static void check(boolean succeeded) {
    if (succeeded) {
      return;
    }
    String message = decode(error());
    throw errorIsInput() ? new IllegalArgumentException(message) : new DeviceException(message);
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  /** The buffer's last byte stays 0. */
  static ByteBuffer encode(Object text) {
    if (text == null) {
      return null;
    }
    byte[] bytes = text.toString().getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocateDirect(bytes.length + 1).put(bytes);
  }
}
