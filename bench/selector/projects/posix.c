/* What these programs expect of POSIX, and newlib lacks. */
int lstat() { return -1; }
int utime() { return -1; }
int fchmod() { return -1; }
int fchown() { return -1; }
int isatty() { return 0; }
