/* The columns, the default action, and how each kind of value is traced. */
BEGIN
{
}

BEGIN
{
	trace((char)-1);
	trace((short)2);
	trace(3);
	trace(4UL);
	trace("five");
	printf("six");
}

BEGIN
{
	silent = 1;
}

BEGIN
{
	tracemem("0123456789abcdef\001z", 18);
	exit(0);
}

BEGIN
{
	trace("nothing runs after exit()");
}

END
{
	trace(probeprov);
}
