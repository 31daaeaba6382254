/* The stub of inject.h. It is data here, and runs only in other processes. */
#include <asm/unistd.h>

#include "daemon/inject_stub.h"

.macro retried_syscall number
1:      mov $\number, %eax
        syscall
        cmp $-STUB_EINTR, %rax
        je 1b
.endm

        .section .rodata
        .globl inject_stub, inject_stub_end
        .hidden inject_stub, inject_stub_end
        .balign 8
inject_stub:
        pushfq
        .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push %\register
        .endr

        mov $STUB_AF_UNIX, %edi
        mov $STUB_SOCKET_TYPE, %esi
        xor %edx, %edx
        retried_syscall __NR_socket
        test %rax, %rax
        js .Ldie
        mov %eax, %edi /* the socket, from here on */

        lea .Lparameters + STUB_ADDRESS(%rip), %rsi
        mov .Lparameters + STUB_ADDRESS_LENGTH(%rip), %rdx
        retried_syscall __NR_connect
        test %rax, %rax
        js .Ldie

        lea .Lparameters + STUB_HELLO(%rip), %rsi
        mov .Lparameters + STUB_HELLO_SIZE(%rip), %rdx
        mov $STUB_MSG_NOSIGNAL, %r10d
        xor %r8d, %r8d
        xor %r9d, %r9d
        retried_syscall __NR_sendto
        test %rax, %rax
        js .Ldie

        lea -8(%rsp), %rsi
        mov $1, %edx
        retried_syscall __NR_read
        cmp $1, %rax
        jne .Ldie

        mov $__NR_close, %eax
        syscall
        .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        pop %\register
        .endr
        popfq
        jmp *.Lparameters + STUB_ENTRY(%rip)

.Ldie:
        mov $__NR_getpid, %eax
        syscall
        mov %eax, %edi
        mov $STUB_SIGKILL, %esi
        mov $__NR_kill, %eax
        syscall
        /* The first process of a pid namespace cannot kill itself. */
        mov $128 + STUB_SIGKILL, %edi
        mov $__NR_exit_group, %eax
        syscall

        .balign 8
.Lparameters:
inject_stub_end:

        .section .note.GNU-stack, "", %progbits
