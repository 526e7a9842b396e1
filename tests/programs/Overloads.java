/** Two methods of one name, and one that has its name to itself. */
public class Overloads {
    static volatile long sink;

    static void spin(long milliseconds) {
        for (long end = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < end; )
            for (int i = 0; i < 10_000; i++) sink++;
    }

    static void work(int milliseconds) {
        spin(milliseconds);
    }

    static void work(String[] names, long milliseconds) {
        spin(milliseconds + names.length);
    }

    public static void main(String[] arguments) {
        work(400);
        work(arguments, 400);
    }
}
