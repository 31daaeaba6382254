/* A 32-bit x86 program that exits with 42, and needs no 32-bit libc. */
        .globl _start
_start:
        mov $1, %eax
        mov $42, %ebx
        int $0x80

        .section .note.GNU-stack, "", %progbits
