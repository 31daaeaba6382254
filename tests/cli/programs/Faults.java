// The virtual machine turns these null references into SIGSEGV. With an argument, it truly crashes.
public class Faults {
    static int length(int[] array) {
        return array.length;
    }

    public static void main(String[] arguments) throws Exception {
        int[] full = new int[1];
        int caught = 0;
        for (int i = 1; i <= 200000; i++) {
            try {
                length(i % 10000 == 0 ? null : full);
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.out.println("caught " + caught);
        if (arguments.length > 0)
            System.load(arguments[0]);
    }
}
