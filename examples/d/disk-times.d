/* How long does each disk take to serve a request? */
#pragma D option quiet

io:::start { started[arg0] = timestamp; }

io:::done /started[arg0]/
{
	@[args[1]->dev_name, "microseconds"] = quantize((timestamp - started[arg0]) / 1000);
	started[arg0] = 0;
}
