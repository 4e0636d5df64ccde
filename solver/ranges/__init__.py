"""Solving a condition for one variable. All of it only proposes; Z3 checks the result."""
