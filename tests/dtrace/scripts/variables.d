#pragma D option quiet

struct point { int x, y; string label; };
typedef struct point point_t;
enum colour { RED, GREEN = RED + 5, BLUE };
inline int TWICE[int n] = n * 2;
inline string GREETING = "hello";

char small;
int grid[3][4];
point_t points[string];
self point_t mine;
this point_t local;
uint8_t by_byte[uint8_t];

BEGIN
{
	small = 300;
	printf("%d %d %d %s\n", small, BLUE, TWICE[counter++ + 4], GREETING);
	printf("%d\n", counter);

	row = 2;
	grid[row][row + 1] = 7;
	grid[row][3] += 3;
	cell = &grid[2][0];
	cell[1] = 9;
	printf("%d %d %d\n", cell[3], grid[2][1], &grid[2][3] - cell);

	points["a"].x = 1;
	points["a"].label = "first";
	points["b"] = points["a"];
	points["b"].y--;
	printf("%d %d %s|%d %s|\n", points["b"].x, points["b"].y, points["b"].label, points["c"].x,
		points["c"].label);
	points["b"] = 0;
	printf("%d %d\n", points["a"].x, points["b"].x);

	self->mine.y = 5;
	this->local = self->mine;
	self->table["k", 1] = "one";
	by_byte[257] = 511;
	printf("%d %s %d %d\n", this->local.y, self->table["k", 1], self->table["k", 2] == NULL,
		by_byte[1]);
}

/* A this-> variable lasts through the clauses of one firing, and no longer. */
BEGIN
/this->local.y == 5 && !first_seen/
{
	first_seen = 1;
	printf("same firing\n");
	exit(0);
}

END
{
	printf("%d %d\n", this->local.y, self->mine.y);
}
