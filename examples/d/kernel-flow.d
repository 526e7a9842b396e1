/* Which kernel functions does the next system call named $1 go through? */
#pragma D option flowindent

syscall::$1:entry { self->follow = 1; }

fbt:::entry, fbt:::return /self->follow/ { }

syscall::$1:return /self->follow/ { self->follow = 0; exit(0); }
