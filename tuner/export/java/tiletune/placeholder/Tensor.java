package tiletune.placeholder;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** An input or an output of a model. Its elements are row-major, in the native byte order. */
public final class Tensor {
  private final Model model;
  private final boolean isInput;
  private final String name;
  private final String type;
  private final String description;
  private final int elementBytes;
  private ByteBuffer buffer;
  private boolean isBorrowed;
  long[] shape;

  Tensor(Model model, long session, int index, boolean isInput) {
    this.model = model;
    this.isInput = isInput;
    name = Native.decode(Native.describeTensor(session, index, Native.NAME));
    type = Native.decode(Native.describeTensor(session, index, Native.TYPE));
    description = Native.decode(Native.describeTensor(session, index, Native.DESCRIPTION));
    elementBytes = type.equals("bool") ? 1 : Integer.parseInt(type.replaceAll("\\D", "")) / 8;
    shape = Native.shape(session, index);
  }

  public String getName() {
    return name;
  }

  /** As NumPy has it: "float32", "int64", "bool". */
  public String getType() {
    return type;
  }

  public String getDescription() {
    return description;
  }

  /** At first the largest that it can have. An output's is that of the last run. */
  public long[] getShape() {
    synchronized (model) {
      return shape.clone();
    }
  }

  /** For an input with a dimension that each run gives. The next run checks the bounds. */
  public Tensor reshape(long... extents) {
    synchronized (model) {
      if (!isInput) {
        throw new IllegalArgumentException("'" + name + "' is an output; reshape the inputs");
      }
      if (extents.length != shape.length) {
        throw new IllegalArgumentException(
            "'" + name + "' has " + shape.length + " axes, not " + extents.length);
      }
      bytesIn(extents);
      shape = extents.clone();
      return this;
    }
  }

  /**
   * A view of exactly the tensor's bytes, to fill before a run or to read after it. Ask for it
   * again after the shape has changed.
   */
  public ByteBuffer getBuffer() {
    synchronized (model) {
      ByteBuffer view = reserve().duplicate();
      // Before Android 14, ByteBuffer has none of its own.
      ((Buffer) view).clear().limit(bytesIn(shape));
      return view.slice().order(ByteOrder.nativeOrder());
    }
  }

  /** Uses the caller's direct buffer from its position on, with no copy. None may overlap. */
  public void setBuffer(ByteBuffer direct) {
    synchronized (model) {
      if (!direct.isDirect() || (!isInput && direct.isReadOnly())) {
        throw new IllegalArgumentException(
            "'" + name + "' needs a buffer from allocateDirect, and an output a writable one");
      }
      buffer = direct.slice();
      isBorrowed = true;
    }
  }

  @Override
  public String toString() {
    return name + ": " + type + Arrays.toString(getShape());
  }

  /** The buffer for a run. An input that has grown must have been filled again. */
  ByteBuffer bind() {
    if (isInput && !isBorrowed && bytesIn(shape) > (buffer == null ? 0 : buffer.capacity())) {
      throw new IllegalArgumentException(
          "'" + name + "' has no value of its shape; fill its buffer, after any reshape");
    }
    return reserve();
  }

  private ByteBuffer reserve() {
    int bytes = bytesIn(shape);
    if (buffer != null && buffer.capacity() >= bytes) {
      return buffer;
    }
    if (isBorrowed) {
      throw new IllegalArgumentException(
          "'" + name + "' needs " + bytes + " bytes, but its buffer has " + buffer.capacity());
    }
    buffer = ByteBuffer.allocateDirect(bytes);
    return buffer;
  }

  private int bytesIn(long[] extents) {
    double bytes = elementBytes;
    for (long extent : extents) {
      bytes *= extent < 0 ? Double.NaN : extent;
    }
    if (!(bytes <= Integer.MAX_VALUE)) {
      throw new IllegalArgumentException(
          "'" + name + "' cannot have the shape " + Arrays.toString(extents) + " in a buffer");
    }
    return (int) bytes;
  }
}
