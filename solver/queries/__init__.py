"""Questions about program expressions. An answer is checked by Z3, and never overflows.

So an end or a bound is an int64 where the assumptions do not show that int32 is enough.
"""
