"""What wakes runs, and where they execute."""
