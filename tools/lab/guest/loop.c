/* loop MILLIONS: executes that many million instructions, besides its start-up. 64-bit Arm only. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	long turns = argc == 2 ? atol(argv[1]) * 1000000 / 2 : 0;

	if (turns <= 0)
		return 2;
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
	return 0;
}
