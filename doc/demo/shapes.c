/* The C half of `make demo`: it integrates a function that Python gives it. */

typedef double (*curve_t)(double x);

double integrate(curve_t curve, double from, double to, int steps);

static double sample(curve_t curve, double left, double width)
{
	return curve(left + width / 2) * width;
}

double integrate(curve_t curve, double from, double to, int steps)
{
	double width = (to - from) / steps, area = 0;

	for (int step = 0; step < steps; step++)
		area += sample(curve, from + step * width, width);
	return area;
}
