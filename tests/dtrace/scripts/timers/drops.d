/* The table holds two entries. */
#pragma D option quiet
int n;
#pragma D option dynvarsize=40

tick-1ms { kept[n] = 1; n++; }
tick-1ms /n == 5/ { printf("%d %d %d\n", kept[0], kept[1], kept[2]); exit(0); }
