"""Scores and answers, as data, tables, files and the report."""
