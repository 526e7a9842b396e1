package sonde.trace;

import java.io.File;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.SimpleFormatter;

/** Passes records to Sonde's sessions. It does nothing if its native library is missing. */
public class TraceHandler extends Handler {
    private static final String LIBRARY = "sonde-trace-agents";
    private static final boolean IS_LOADED = load();
    private static final SimpleFormatter MESSAGES = new SimpleFormatter();

    /** Add it to a logger, or name it in logging.properties. */
    public TraceHandler() {}

    private static boolean load() {
        try {
            File jar = new File(
                TraceHandler.class.getProtectionDomain().getCodeSource().getLocation().toURI());
            File beside = new File(
                jar.getParentFile(), "../../lib/" + System.mapLibraryName(LIBRARY));
            if (beside.exists()) {
                System.load(beside.getAbsolutePath());
            } else {
                System.loadLibrary(LIBRARY);
            }
            return true;
        } catch (URISyntaxException | RuntimeException | UnsatisfiedLinkError missing) {
            return false;
        }
    }

    private static native boolean isEnabled();

    private static native void log(byte[] texts, long time, int level, int thread);

    @Override
    @SuppressWarnings("deprecation") // Java 8 has only getThreadID().
    public void publish(LogRecord record) {
        if (!IS_LOADED || !isEnabled() || !isLoggable(record)) {
            return;
        }
        StringBuilder joined = new StringBuilder();
        for (String text : new String[] {
                 MESSAGES.formatMessage(record), record.getLoggerName(),
                 record.getSourceClassName(), record.getSourceMethodName()}) {
            joined.append(text == null ? "" : text.replace("\0", "\\0")).append('\0');
        }
        log(joined.toString().getBytes(StandardCharsets.UTF_8), record.getMillis(),
            record.getLevel().intValue(), record.getThreadID());
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
}
