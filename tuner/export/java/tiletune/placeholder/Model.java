package tiletune.placeholder;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A compiled model, with its tensors and its state. Fill the inputs' buffers, call run, and read
 * the outputs'. Calls from several threads take turns; share gives each a model of its own.
 *
 * <p>A mistake throws IllegalArgumentException, and a fault of the device DeviceException.
 */
public final class Model implements AutoCloseable {
  /** The asset that holds the weights. The app must store it with no compression. */
  public static final String WEIGHTS = "PLACEHOLDER.weights";

  // The native code may read this for as long as it lasts.
  private final ByteBuffer weights;
  private final List<Tensor> tensors = new ArrayList<>();
  private final int inputCount;
  private long session;

  private Model(long session, ByteBuffer weights) {
    Native.check(session != 0);
    this.session = session;
    this.weights = weights;
    inputCount = Native.count(session, false);
    for (int i = 0; i < inputCount + Native.count(session, true); ++i) {
      tensors.add(new Tensor(this, session, i, i < inputCount));
    }
  }

  /**
   * Maps the weights from part of a file, as an AssetFileDescriptor gives them. That may be closed
   * afterwards. The first opening on a GPU takes long, so keep it off the main thread.
   */
  public static Model open(FileDescriptor file, long offset, long length, Options options)
      throws IOException {
    FileChannel channel = new FileInputStream(file).getChannel();
    if (offset < 0 || length < 0 || length > channel.size() - offset) {
      throw new IllegalArgumentException("the offset and the length lie outside the file");
    }
    return load(channel.map(FileChannel.MapMode.READ_ONLY, offset, length), null, options);
  }

  public static Model open(FileDescriptor file, long offset, long length) throws IOException {
    return open(file, offset, length, new Options());
  }

  /** For weights that the app has downloaded, which may be of any size. */
  public static Model open(File weights, Options options) {
    return load(null, weights, options);
  }

  public static Model open(File weights) {
    return open(weights, new Options());
  }

  private static Model load(ByteBuffer weights, File file, Options options) {
    if (options.threads < 0) {
      throw new IllegalArgumentException("threads is " + options.threads + "; give 0 or more");
    }
    ByteBuffer device = Native.encode(options.device);
    ByteBuffer cacheFolder = Native.encode(options.cacheFolder);
    return new Model(
        Native.load(weights, Native.encode(file), device, cacheFolder, options.threads), weights);
  }

  /** Another with the same weights, and its own tensors, state and threads. Close each. */
  public synchronized Model share() {
    return new Model(Native.share(session()), weights);
  }

  public List<Tensor> getInputs() {
    return Collections.unmodifiableList(tensors.subList(0, inputCount));
  }

  public List<Tensor> getOutputs() {
    return Collections.unmodifiableList(tensors.subList(inputCount, tensors.size()));
  }

  public Tensor input(String name) {
    return find(name, getInputs(), "input");
  }

  public Tensor output(String name) {
    return find(name, getOutputs(), "output");
  }

  /** What the build that was loaded was compiled for. */
  public synchronized String getDevice() {
    return Native.decode(Native.describeModel(session(), Native.DEVICE));
  }

  /** Why other builds were passed over, as a GPU's is that fails its test. It may be empty. */
  public synchronized String getFallbackReason() {
    return Native.decode(Native.describeModel(session(), Native.FALLBACK_REASON));
  }

  public synchronized String getDescription() {
    return Native.decode(Native.describeModel(session(), Native.DESCRIPTION));
  }

  /** A run that fails leaves the state as it was, but not the outputs' shapes or values. */
  public synchronized void run() {
    Native.check(Native.setShapes(session(), inputExtents()));
    takeOutputShapes();
    ByteBuffer[] buffers = new ByteBuffer[tensors.size()];
    for (int i = 0; i < buffers.length; ++i) {
      buffers[i] = tensors.get(i).bind();
    }
    Native.check(Native.run(session, buffers));
    takeOutputShapes();
  }

  /** Makes the state what it was at first. */
  public void reset() {
    truncate(0);
  }

  /** Cuts a state that grows, such as a cache of keys and values, back to so many positions. */
  public synchronized void truncate(long length) {
    Native.check(Native.truncate(session(), length));
  }

  /** After this, a run fails if a Loop is still going round so long after its start. */
  public synchronized void limitTime(double seconds) {
    Native.check(Native.limitTime(session(), seconds));
  }

  /** The tensors' buffers can still be read afterwards. */
  @Override
  public synchronized void close() {
    if (session != 0) {
      Native.close(session);
    }
    session = 0;
  }

  private long session() {
    if (session == 0) {
      throw new IllegalStateException("the model is closed");
    }
    return session;
  }

  private long[] inputExtents() {
    int count = 0;
    for (Tensor input : getInputs()) {
      count += input.shape.length;
    }
    long[] extents = new long[count];
    count = 0;
    for (Tensor input : getInputs()) {
      System.arraycopy(input.shape, 0, extents, count, input.shape.length);
      count += input.shape.length;
    }
    return extents;
  }

  private void takeOutputShapes() {
    for (int i = inputCount; i < tensors.size(); ++i) {
      tensors.get(i).shape = Native.shape(session, i);
    }
  }

  private static Tensor find(String name, List<Tensor> among, String kind) {
    for (Tensor tensor : among) {
      if (tensor.getName().equals(name)) {
        return tensor;
      }
    }
    throw new IllegalArgumentException("there is no " + kind + " '" + name + "', only " + among);
  }
}
