#include "model/counts.h"

#include <math.h>

void series_add(struct series *series, double value)
{
	double distance = value - series->mean;

	series->count++;
	series->mean += distance / (double)series->count;
	series->squares += distance * (value - series->mean);
}

double series_error(const struct series *series)
{
	return series->count < 2 ? 0
				 : sqrt(series->squares / (double)(series->count - 1) /
					(double)series->count);
}

double counter_reading_scaled(struct counter_reading reading)
{
	if (!reading.running || reading.running >= reading.enabled)
		return (double)reading.value;
	return round((double)reading.value * (double)reading.enabled / (double)reading.running);
}
