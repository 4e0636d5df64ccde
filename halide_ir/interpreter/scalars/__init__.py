"""The meaning of each pure operation on one lane. Integers and bools are ints; floats, floats."""
