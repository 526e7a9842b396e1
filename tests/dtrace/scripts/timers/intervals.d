/* printa() and clear() between ticks lose nothing, and count nothing twice. */
#pragma D option quiet
int n;

tick-2ms { @ticks = count(); @keys[n] = sum(n); n++; }
tick-2ms /n % 10 == 0/ { printa("%@d ", @ticks); clear(@ticks); trunc(@keys, 1); }
tick-2ms /n == 40/ { exit(0); }
