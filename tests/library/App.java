import com.example.sums.Model;
import com.example.sums.Options;
import com.example.sums.Tensor;
import java.io.File;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Uses two archives as an app would, and prints what it sees: App APK OFFSET LENGTH DEVICE. */
public final class App {
  public static void main(String[] words) throws Exception {
    Options options = new Options();
    options.device = words[3];
    options.cacheFolder = new File(".");
    options.threads = 2;
    long offset = Long.parseLong(words[1]);
    long length = Long.parseLong(words[2]);
    Model model;
    try (RandomAccessFile apk = new RandomAccessFile(words[0], "r")) {
      model = Model.open(apk.getFD(), offset, length, options);
      attempt(() -> Model.open(apk.getFD(), offset + 1, length - 1));
      attempt(() -> Model.open(apk.getFD(), offset, 1L << 40));
    }
    System.gc();
    System.out.println(Model.WEIGHTS + " " + model.getInputs() + " " + model.getOutputs());
    System.out.println(model.getDevice());

    Tensor x = model.getInputs().get(0);
    attempt(model::run);
    feed(model, 1, 2);
    feed(model, 3, 4, 5, 6);
    try (Model other = model.share()) {
      feed(other, 1, 0);
    }
    model.truncate(1);
    ByteBuffer own = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder());
    x.reshape(1, 2).setBuffer(own);
    own.putFloat(0, 10);
    model.run();
    print(model);

    attempt(() -> model.input("y"));
    attempt(() -> x.setBuffer(ByteBuffer.allocate(8)));
    attempt(() -> x.reshape(2, 2).getBuffer());
    x.reshape(9, 2);
    attempt(model::run);
    model.close();
    model.close();
    attempt(model::run);

    try (tiletune.twice.Model twice = tiletune.twice.Model.open(new File("twice.weights"))) {
      twice.input("x").getBuffer().putLong(21);
      twice.run();
      System.out.println(twice.output("y").getBuffer().getLong());
    }
  }

  private static void feed(Model model, float... values) {
    model.getInputs().get(0).reshape(values.length / 2, 2).getBuffer().asFloatBuffer().put(values);
    model.run();
    print(model);
  }

  private static void print(Model model) {
    ByteBuffer y = model.output("y").getBuffer();
    float[] values = new float[y.remaining() / 4];
    y.asFloatBuffer().get(values);
    System.out.println(Arrays.toString(values));
  }

  private interface Action {
    void run() throws Exception;
  }

  private static void attempt(Action action) throws Exception {
    try {
      action.run();
      System.out.println("it worked");
    } catch (RuntimeException error) {
      System.out.println(error);
    }
  }
}
