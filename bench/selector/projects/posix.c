/* What these programs expect of POSIX or of the processor, and newlib lacks on ARMv4T. */
int lstat() { return -1; }
int utime() { return -1; }
int fchmod() { return -1; }
int fchown() { return -1; }
int isatty() { return 0; }
void __sync_synchronize(void) {}
