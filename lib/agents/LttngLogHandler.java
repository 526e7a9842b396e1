package org.lttng.ust.agent.jul;

import java.io.IOException;
import sonde.trace.TraceHandler;

/** Sonde's handler, for programs that know it by this name. */
public class LttngLogHandler extends TraceHandler {
    /** Such programs catch the exception, which is never thrown. */
    public LttngLogHandler() throws IOException {}
}
