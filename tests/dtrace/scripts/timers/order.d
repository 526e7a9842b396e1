/* Clauses on one probe run in the script's order, and none before BEGIN or after exit(). */
#pragma D option quiet
int begun;

profile-4999, tick-1ms /!begun/ { printf("too early\n"); }
BEGIN { begun = 1; }
tick-10ms { printf("a%d ", ++n); }
tick-10ms, BEGIN /n/ { printf("b%d ", n); }
tick-10ms /n == 3/ { exit(0); }
tick-10ms { printf("c%d ", n); }
END { printf("%s\n", probename); }
