#pragma D option quiet

int three[3];
self string unset;

BEGIN { zero = 0; printf("dropped with its clause\n"); trace(1 / zero); }
BEGIN / *(int *)16 / { }
BEGIN { trace(three[zero + 3]); }
BEGIN { trace(self->unset); }
BEGIN { trace(copyinstr(24)); }
BEGIN { curthread->pid = 1; }
BEGIN { printf("goes on in %s with %d\n", probename, arg5); exit(0); }

ERROR { printf("%s %d %d %d %d\n", probename, arg1, arg2, arg4, arg1 == 6 ? 0 : arg5); }
/* A fault in here fires nothing more. */
ERROR /arg4 == DTRACEFLT_DIVZERO/ { trace(1 % zero); }
