import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

public class Napper {
    static void nap() throws InterruptedException {
        new CountDownLatch(1).await(20, TimeUnit.MILLISECONDS);
    }

    public static void main(String[] arguments) throws InterruptedException {
        nap();
        System.out.println("ready");
        while (true) {
            nap();
        }
    }
}
