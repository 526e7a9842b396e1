import java.io.IOException;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.lttng.ust.agent.jul.LttngLogHandler;

/** Logs through the handler's LTTng name. */
public class Logs {
    public static void main(String[] arguments) throws IOException {
        Logger logger = Logger.getLogger("shop.till");
        logger.addHandler(new LttngLogHandler());
        logger.info("too mild");
        logger.log(Level.SEVERE, "no {0}", "caf\u00e9");
    }
}
