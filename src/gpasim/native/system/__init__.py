"""What the operating system gives a program: threads, locks, signals and clocks."""
