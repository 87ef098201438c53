"""rulecraft's version. The package's metadata is built from it, and is slow to read back."""

VERSION = "0.2.0"
