package tiletune.placeholder;

/** A fault of the device or its driver. A caller's mistake is an IllegalArgumentException. */
public final class DeviceException extends RuntimeException {
  private static final long serialVersionUID = 1;

  DeviceException(String message) {
    super(message);
  }
}
