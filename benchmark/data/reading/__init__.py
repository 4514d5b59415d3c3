"""Parsing of user files into named columns of dates, numbers and labels."""
