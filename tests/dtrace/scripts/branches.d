BEGIN
{
	n = 2;
	if (n == 1) {
		printf("one");
	} else if (n == 2)
		printf("two");
	else {
		printf("many");
	}
	if (n) { @taken["yes"] = count(); } else { @taken["no"] = count(); }
	0 && n++;
	1 || n++;
	printf(" %d %d %s", n, (n++, n ^^ 1), n > 2 ? "after" : NULL);
}

/* No action has run, so there is no line. */
BEGIN
{
	if (n == 0)
		trace("never");
}

BEGIN
{
	exit(0);
}
