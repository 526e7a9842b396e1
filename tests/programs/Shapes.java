import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.Deflater;

/** Java code of known shapes. usage: java Shapes mixed|virtual|stuck|forever|churn CLASSES STEPS */
public class Shapes {
    public static volatile long sink;
    public static int steps = 3000;

    public static class Piece0000 implements Runnable {
        public void run() {
            for (int i = 0; i < steps; i++) step();
        }

        static void step() {
            long x = sink;
            for (int i = 0; i < 1000; i++) x = x * x + i;
            sink = x;
        }
    }

    static class Loader extends ClassLoader {
        Runnable make(String template, int number) throws Exception {
            byte[] bytes = template.replace("Piece0000", String.format("Piece%04d", number))
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void zero(Runnable piece) { piece.run(); }
    static void one(Runnable piece) { piece.run(); }
    static void two(Runnable piece) { piece.run(); }

    /** Classes that differ only in name are loaded, run and unloaded, so each gets another's addresses. */
    static void churn(int classes) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Shapes.class.getResourceAsStream("Shapes$Piece0000.class")) {
            for (int next; (next = in.read()) >= 0; ) bytes.write(next);
        }
        String template = bytes.toString("ISO-8859-1");
        for (int i = 1; i <= classes; i++) {
            if (i % 3 == 0) zero(new Loader().make(template, i));
            if (i % 3 == 1) one(new Loader().make(template, i));
            if (i % 3 == 2) two(new Loader().make(template, i));
            System.gc();
        }
    }

    static void inner() { sink += System.nanoTime() + Thread.currentThread().getStackTrace().length; }
    static void middle() { inner(); }
    static void outer() { for (int i = 0; i < 100; i++) middle(); }

    static void squeeze() {
        Deflater deflater = new Deflater();
        deflater.setInput(new byte[1 << 20]);
        deflater.finish();
        while (!deflater.finished()) deflater.deflate(new byte[1024]);
        deflater.end();
    }

    static void litter() {
        List<long[]> kept = new ArrayList<>();
        for (int i = 0; i < 200000; i++) kept.add(new long[8]);
        System.gc();
        sink = kept.size();
    }

    static void repeat(long milliseconds, Runnable work) {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end; ) work.run();
    }

    static void doze() {
        try {
            Thread.sleep(1000000);
        } catch (InterruptedException stop) {
            sink++;
        }
    }

    static void resumeOften() {
        for (int i = 0; i < 100; i++) {
            Thread.yield();
            new Piece0000().run();
        }
    }

    /** By reflection, so that JDK 8 can compile it. */
    static void virtual() throws Exception {
        Runnable work = () -> resumeOften();
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).join();
    }

    static synchronized void enter() { sink++; }

    /** Two threads want what the caller holds, and a pool's thread wants work. */
    static synchronized void stuck() {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        Thread holder = Thread.currentThread();
        Thread enterer = new Thread(Shapes::enter, "enterer");
        Thread locker = new Thread(lock::lock, "locker");
        enterer.start();
        locker.start();
        Executors.newSingleThreadExecutor().execute(() -> {
            while (enterer.getState() != Thread.State.BLOCKED || locker.getState() != Thread.State.WAITING
                    || holder.getState() != Thread.State.TIMED_WAITING) Thread.yield();
            System.out.println("ready");
        });
        doze();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("stuck")) stuck();
        if (arguments[0].equals("churn")) {
            steps = Integer.parseInt(arguments[2]);
            churn(Integer.parseInt(arguments[1]));
            return;
        }
        if (arguments[0].equals("virtual")) {
            virtual();
            return;
        }
        // Hot before its callers are, or the JVM may compile it only as part of them.
        for (int i = 0; i < 1000; i++) inner();
        repeat(700, Shapes::outer);
        if (arguments[0].equals("forever")) {
            new Thread(Shapes::doze, "dozer").start();
            System.out.println("ready");
            repeat(1000000, Shapes::outer);
        }
        repeat(300, Shapes::squeeze);
        repeat(300, Shapes::litter);
    }
}
