/* All that a C program needs to start on QEMU's mps2-an386, a Cortex-M4 with floating point. */
#include <stdint.h>

void _start(void); /* The C library's, which calls main. */

static void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: switch the floating-point unit on. */
    __asm__ volatile("dsb\n isb");
    _start();
}

/* The processor reads its first stack pointer and its first instruction from address 0. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {0x20400000, reset};
