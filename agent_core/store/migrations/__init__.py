"""Alembic migrations. Name each file NNNN_what.py, with NNNN as its revision."""
