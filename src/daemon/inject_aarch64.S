/* The stub of inject.h. It is data here, and runs only in other processes. */
#include <asm/unistd.h>

#include "daemon/inject_stub.h"

/* The first argument is in x6, since the result overwrites x0. No flag is changed. */
.macro retried_syscall number
1:      mov x0, x6
        mov x8, #\number
        svc #0
        add x8, x0, #STUB_EINTR
        cbz x8, 1b
.endm

        .section .rodata
        .globl inject_stub, inject_stub_end
        .hidden inject_stub, inject_stub_end
        .balign 8
inject_stub:
        stp x0, x1, [sp, #-80]!
        stp x2, x3, [sp, #16]
        stp x4, x5, [sp, #32]
        stp x6, x8, [sp, #48]

        mov x6, #STUB_AF_UNIX
        movz x1, #(STUB_SOCKET_TYPE & 0xffff)
        movk x1, #(STUB_SOCKET_TYPE >> 16), lsl #16
        mov x2, #0
        retried_syscall __NR_socket
        tbnz x0, #63, .Ldie
        mov x6, x0 /* the socket, from here on */

        adr x1, .Lparameters + STUB_ADDRESS
        ldr x2, .Lparameters + STUB_ADDRESS_LENGTH
        retried_syscall __NR_connect
        tbnz x0, #63, .Ldie

        adr x1, .Lparameters + STUB_HELLO
        ldr x2, .Lparameters + STUB_HELLO_SIZE
        mov x3, #STUB_MSG_NOSIGNAL
        mov x4, #0
        mov x5, #0
        retried_syscall __NR_sendto
        tbnz x0, #63, .Ldie

        add x1, sp, #64
        mov x2, #1
        retried_syscall __NR_read
        sub x0, x0, #1
        cbnz x0, .Ldie

        mov x0, x6
        mov x8, #__NR_close
        svc #0
        ldp x6, x8, [sp, #48]
        ldp x4, x5, [sp, #32]
        ldp x2, x3, [sp, #16]
        ldp x0, x1, [sp], #80
        /* A jump needs a register, and the ABI lets any jump spoil x16. Unlike br, ret needs no BTI
         * landing pad. */
        ldr x16, .Lparameters + STUB_ENTRY
        ret x16

.Ldie:
        mov x8, #__NR_getpid
        svc #0
        mov x1, #STUB_SIGKILL
        mov x8, #__NR_kill
        svc #0
        /* The first process of a pid namespace cannot kill itself. */
        mov x0, #(128 + STUB_SIGKILL)
        mov x8, #__NR_exit_group
        svc #0

        .balign 8
.Lparameters:
inject_stub_end:

        .section .note.GNU-stack, "", %progbits
