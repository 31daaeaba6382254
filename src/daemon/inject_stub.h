/* What inject.c and the stubs agree on. A stub is position independent, is a whole number of words
 * long, and finds its parameters straight after its end, at these offsets. */
#ifndef CTI_INJECT_STUB_H
#define CTI_INJECT_STUB_H

#define STUB_ENTRY 0
#define STUB_ADDRESS_LENGTH 8
#define STUB_HELLO_SIZE 16
#define STUB_HELLO 24
#define STUB_ADDRESS 88

/* Constants whose own headers an assembler cannot read. */
#define STUB_AF_UNIX 1
#define STUB_SOCKET_TYPE 0x80005 /* SOCK_SEQPACKET | SOCK_CLOEXEC */
#define STUB_MSG_NOSIGNAL 0x4000
#define STUB_EINTR 4
#define STUB_SIGKILL 9

#endif
