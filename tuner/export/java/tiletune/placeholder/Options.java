package tiletune.placeholder;

import java.io.File;

/** How a model is opened. */
public final class Options {
  /** Allows only the builds for "cpu", or for "vulkan". By default the best is taken. */
  public String device;

  /**
   * Where to keep a GPU's compiled shaders and the result of its test, such as the app's
   * codeCacheDir. With none, each opening compiles and tests them again.
   */
  public File cacheFolder;

  /** By default, as many as the build was compiled for. */
  public int threads;
}
