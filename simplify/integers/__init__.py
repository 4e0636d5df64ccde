"""Integer expressions as mathematics: exact values, polynomials and constant bounds."""
