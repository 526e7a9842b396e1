/* Which of a program's own functions does the function $1 call? Give -c or -p. */
#pragma D option flowindent

pid$target:a.out:$1:entry { self->depth++; }

pid$target:a.out::entry, pid$target:a.out::return /self->depth/ { }

pid$target:a.out:$1:return /self->depth/ { self->depth--; }
