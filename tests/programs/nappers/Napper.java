import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

public class Napper {
    static void nap() throws InterruptedException {
        new CountDownLatch(1).await(500, TimeUnit.MILLISECONDS);
    }

    public static void main(String[] arguments) throws InterruptedException {
        nap();
    }
}
