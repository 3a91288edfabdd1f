/* Prints the instructions that one sample takes on the emulated board: ours, or CMSIS-DSP's. */
#include <stdint.h>
#include <stdio.h>

enum { COUNT = 1024 };
static SAMPLE reference[COUNT], desired[COUNT], output[COUNT], error[COUNT];

#ifdef PEER
#include "dsp/filtering_functions.h"
static INSTANCE filter;
static SAMPLE weights[TAPS], line[TAPS + AT_ONCE - 1];
#define START() INIT(&filter, TAPS, weights, line, (SAMPLE)(MU * FULL_SCALE), AT_ONCE POST_SHIFT)
#define RUN(n) PEER(&filter, &reference[n], &desired[n], &output[n], &error[n], AT_ONCE)
#else
#include "f.h"
static f_t filter;
#define START() f_init(&filter)
#define RUN(n) f_process(&filter, &reference[n], &desired[n], &error[n], AT_ONCE)
#endif

/* With -icount shift=0 an instruction takes 1 ns, and SysTick counts down once in 40. */
static volatile struct {
    uint32_t control, reload, value;
} *const systick = (void *)0xE000E010;

int main(void)
{
    uint32_t random = 1, before = 0;
    for (int n = 0; n < COUNT; n++) {
        random = 1664525 * random + 1013904223;
        reference[n] = (SAMPLE)((int32_t)random * (FULL_SCALE / 2147483648.0) / 8);
        desired[n] = (SAMPLE)(reference[n] / 2 - (n ? reference[n - 1] / 4 : 0));
    }
    START();
    systick->reload = 0xFFFFFF;
    systick->control = 5;
    for (int pass = 0; pass < 2; pass++) { /* The second is counted. */
        before = systick->value;
        for (int n = 0; n < COUNT; n += AT_ONCE) {
            RUN(n);
        }
    }
    uint32_t ticks = (before - systick->value) & 0xFFFFFF;
    double left = 0, whole = 0;
    for (int n = COUNT / 2; n < COUNT; n++) {
        left += (double)error[n] * error[n];
        whole += (double)desired[n] * desired[n];
    }
    printf("%lu\n", (unsigned long)(ticks * 40 / COUNT));
    return left < whole / 4 ? 0 : 1; /* It must have learned. */
}
