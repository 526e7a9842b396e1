/* Where does a process ask for memory, and for how many bytes? Give -c or -p. */
#pragma D option quiet

pid$target:libc.so*:malloc:entry { @bytes[ustack(4)] = sum(arg0); }

END { trunc(@bytes, 10); }
