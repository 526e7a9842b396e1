/* An operand keeps the value that it had, whatever a later one assigns. */
#pragma D option quiet

self struct { int one[1]; } holder;

BEGIN
{
	s = "a";
	printf("%s ", strjoin(s, s = "b"));
	printf("%d ", s == (s = "c"));
	table[s = "k"] = s;
	printf("%s ", table["k"]);
	self->holder.one[0] = 42;
	printf("%d [%.0d]\n", self->holder.one[0], 0);
	@same = sum(s == (s = "d"));
	@mixed[4000000000U] = count();
	@mixed[-1] = count();
}

BEGIN, END
{
	seen[probename] = 1;
}

END, BEGIN
{
	@ends[probename] = sum(seen[probename]);
}

BEGIN
{
	exit(0);
}
