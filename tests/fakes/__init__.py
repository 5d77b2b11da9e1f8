"""Strict local stand-ins for the services that Ferryman talks to, for tests and benchmarks."""
