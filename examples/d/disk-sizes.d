/* How large are the requests that each disk gets? */
#pragma D option quiet

io:::start
{
	@[args[1]->dev_name, args[0]->b_flags & B_READ ? "bytes read" : "bytes written"] =
	    quantize(args[0]->b_bcount);
}
