#pragma D option quiet

BEGIN
{
	@bytes["read", 3] = sum(100);
	@bytes["write", -1] = sum(40);
	@bytes["read", 3] = sum(20);
	@calls["read", 3] = count();
	@calls["close", 3] = count();
	printa("%-6s %3d %@4d %@d\n", @bytes, @calls);

	/* An action sees just what came before it. */
	@bytes["write", -1] = sum(1000);
	normalize(@bytes, 10);
	printa(@bytes);
	denormalize(@bytes);
	trunc(@bytes, -1);
	printa("lowest: %s %@d\n", @bytes);
	clear(@bytes);
	printa("cleared: %s %@d\n", @bytes);
	@bytes["read", 3] = sum(7);
	printa("again: %s %@d\n", @bytes);

	@order[2] = min(5);
	@order[-3] = min(5);
	@order[1] = min(9);
	setopt("aggsortkey");
	printa("%d ", @order);
	setopt("aggsortkey", "off");
	setopt("aggsortrev");
	printa("%d ", @order);
	setopt("aggsortrev", "off");

	@powers = quantize(5, 3);
	@powers = quantize(-1);
	@steps["a"] = lquantize(-7, 0, 30, 10);
	@steps["a"] = lquantize(19, 0, 30, 10);
	@decades = llquantize(5, 10, 1, 2, 5);
	@decades = llquantize(45, 10, 1, 2, 5, 3);
	exit(0);
}
